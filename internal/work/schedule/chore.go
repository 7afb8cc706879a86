package schedule

import (
	"math"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/state/tree"
)

// Looking for a job takes time for each file. So after a look at manyFiles that found nothing, the
// lanes leave the table alone for some twenty times as long, and the flushes meanwhile share one look.
const (
	manyFiles   = 100
	restPerFile = 20 * time.Microsecond
)

// chore remembers when there is no point in looking at a table for one kind of job.
type chore struct {
	mu        sync.Mutex
	settled   situation // in which there was nothing to do
	until     int64     // the engine's time at which there may be
	err       error     // of the last job
	retry     *backoff.ExponentialBackOff
	restUntil time.Time // it is left alone, unless somebody waits for the work
}

// situation changes whenever a table may have new work.
type situation struct {
	table   *catalog.Table
	fileSet uint64
	busy    int
}

func situationOf(w tree.Work) situation {
	return situation{table: w.Version.Table, fileSet: w.Version.FileSet, busy: len(w.Busy)}
}

// dueAt returns the engine's time from which there may be a job.
func (c *chore) dueAt(w tree.Work) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case w.Version == nil:
		return row.Never
	case situationOf(w) != c.settled:
		return math.MinInt64
	}
	return c.until
}

func (c *chore) resting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Before(c.restUntil)
}

// settle records that there is nothing to do before until, unless the situation changes.
func (c *chore) settle(w tree.Work, until int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settled, c.until = situationOf(w), until
	if files := len(w.Version.Files); files >= manyFiles {
		c.restUntil = time.Now().Add(min(time.Duration(files)*restPerFile, tick))
	}
}

// done records the outcome of a job, and backs off from a failure.
func (c *chore) done(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		if c.err == nil {
			c.retry = newBackOff(5 * time.Minute)
		}
		c.restUntil = time.Now().Add(c.retry.NextBackOff())
	} else if c.err != nil {
		c.restUntil = time.Time{}
	}
	c.err = err
}
