package commitlog

import (
	"context"
	"fmt"
	"runtime"

	"github.com/ebbdb/ebb/vfs"
)

// After this many syncs in a row, each of at most smallSync bytes, the log writes zeros ahead.
const (
	smallSyncRun = 8
	smallSync    = 32 << 10
)

// group is the state of group commit: one caller of Sync leads, and the others wait for it.
type group struct {
	leading bool
	done    chan struct{} // closed when the leader ends; made by the first to wait
	crowded bool          // the last leader had followers

	smallSyncs int // guarded by syncMu, not by mu
}

// Sync returns once the log is durable up to a position. Concurrent callers
// share one write and one sync, which one of them performs; the others stop
// waiting when their context ends. After an error the records may still
// become durable.
func (l *Log) Sync(ctx context.Context, upTo Position) error {
	if err := l.fatal(); err != nil {
		return err
	}
	upTo = min(upTo, l.End())
	for l.Synced() < upTo {
		done, crowded := l.join()
		if done == nil {
			if err := l.lead(upTo, crowded); err != nil {
				return err
			}
			continue
		}
		select {
		case <-done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// join returns a channel to wait on, or nil if the caller is to lead.
func (l *Log) join() (done <-chan struct{}, crowded bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	g := &l.group
	if !g.leading {
		g.leading = true
		return nil, g.crowded
	}
	if g.done == nil {
		g.done = make(chan struct{})
	}
	return g.done, true
}

func (l *Log) resign() {
	l.mu.Lock()
	done := l.group.done
	l.group.leading, l.group.done, l.group.crowded = false, nil, done != nil
	l.mu.Unlock()
	if done != nil {
		close(done)
	}
}

// lead performs one sync. It may cover less than upTo, but always progresses.
func (l *Log) lead(upTo Position, crowded bool) error {
	defer l.resign()
	if l.Synced() >= upTo {
		return nil
	}
	if crowded {
		// The last group's followers are about to append again. Letting them
		// makes one full group, not two half ones.
		runtime.Gosched()
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()

	// Spill can go on writing during the syncs, so writeMu is not held across them.
	l.writeMu.Lock()
	err := l.write(l.End())
	file, written, finished := l.tail.file, l.tail.written, l.tail.finished
	if err == nil && l.group.isInSmallRun(l.Synced(), written) {
		l.zeroAhead()
	}
	l.writeMu.Unlock()
	if err != nil && (written < upTo || l.fatal() != nil) {
		return err
	}

	if err := l.seal(finished); err != nil {
		return err
	}
	if err := l.syncFile(file); err != nil {
		return err
	}
	l.synced.Store(uint64(written))
	l.mark()
	return nil
}

// isInSmallRun notes a sync from one position to another, and reports whether
// small syncs have become the rule.
func (g *group) isInSmallRun(from, to Position) bool {
	if to-from <= smallSync {
		g.smallSyncs++
	} else if to.Segment() == from.Segment() || to.offset() > smallSync {
		g.smallSyncs = 0
	}
	return g.smallSyncs >= smallSyncRun
}

// seal makes the oldest finished segments durable, and closes them.
func (l *Log) seal(finished []finishedSegment) error {
	if len(finished) == 0 {
		return nil
	}
	// A seal promises that the next segment exists, so the names go first.
	if err := l.syncDir(); err != nil {
		return err
	}
	for _, s := range finished {
		l.writeMu.Lock()
		err := l.writeEmptyFrame(s.file, sealFrame, s.end)
		l.writeMu.Unlock()
		if err != nil {
			return l.stall(err)
		}
		if err := l.syncFile(s.file); err != nil {
			return err
		}
		l.writeMu.Lock()
		l.tail.finished = l.tail.finished[1:]
		l.writeMu.Unlock()
		_ = s.file.Close() // It is synced, so a failure loses nothing.
	}
	return nil
}

// mark notes in the log how far it is synced, so that damage to the newest
// records is not taken for a torn tail. It is only evidence, so it is neither
// synced nor retried.
func (l *Log) mark() {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	l.tail.marked = l.writeEmptyFrame(l.tail.file, markFrame, l.tail.written) == nil
}

func (l *Log) syncFile(f vfs.File) error {
	start := l.now()
	err := f.Sync()
	l.syncs.Add(1)
	l.syncTime.Add(int64(l.now().Sub(start)))
	return l.checkSync(err)
}

func (l *Log) syncDir() error { return l.checkSync(l.fs.SyncDir(l.dir)) }

func (l *Log) checkSync(err error) error {
	if err != nil {
		return l.fail(fmt.Errorf("the commit log takes no more writes after a failed sync: %w", err))
	}
	return nil
}
