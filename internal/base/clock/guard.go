package clock

import (
	"sync"
	"time"
)

const (
	// maxLeap is the most that the wall clock may gain on elapsed time and be believed at once.
	maxLeap = int64(24 * time.Hour / time.Microsecond)
	// probation is how long a gain must hold to be taken for good.
	probation = time.Hour
)

// guard doubts a wall clock that leaps ahead, since purging by a wrong time cannot be undone.
//
// It watches the offset of the wall clock from elapsed time, in microseconds, which changes only when
// the clock is set. An offset is settled once the clock has stayed at or above it for the probation.
// While the offset is more than maxLeap above the settled one, whether by one leap or by many, time
// goes on from the last offset that was believed.
type guard struct {
	source Source

	mu       sync.Mutex
	settled  int64 // never falls, so a clock that is set back and then corrected has not leapt
	believed int64
	doubting bool

	// The probation under way began at this time awake, and has seen no offset below lowest.
	start  time.Duration
	lowest int64
}

// newGuard believes the wall clock as it is now. To reach latest, which an earlier run saw, is no leap either.
func newGuard(source Source, latest int64) *guard {
	elapsed := source.Elapsed()
	total := elapsed.Total.Microseconds()
	offset := source.Wall().UnixMicro() - total
	settled := max(offset, latest*1e6-total)
	return &guard{source: source, settled: settled, believed: offset, start: elapsed.Awake, lowest: offset}
}

// read returns the time to go by, and the second on the wall clock if that is in doubt, or else 0.
// latest is the engine's time so far.
func (g *guard) read(latest int64) (believed time.Time, leap int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// The wall clock comes first, so that a suspend between the two readings cannot look like a leap.
	wall := g.source.Wall()
	elapsed := g.source.Elapsed()
	total := elapsed.Total.Microseconds()
	offset := wall.UnixMicro() - total
	g.observe(offset, elapsed.Awake)
	if !g.doubting {
		return wall, 0
	}
	g.believed = max(g.believed, latest*1e6-total) // the log's replay may have raised it
	return time.UnixMicro(total + g.believed), wall.Unix()
}

func (g *guard) observe(offset int64, awake time.Duration) {
	if !g.doubting && offset > g.settled+maxLeap {
		g.startProbation(offset, awake)
	}
	g.lowest = min(g.lowest, offset)
	if awake-g.start >= probation {
		g.settled = max(g.settled, g.lowest)
		g.startProbation(offset, awake)
	}
	g.doubting = offset > g.settled+maxLeap
	if g.doubting {
		g.believed = max(g.believed, g.settled)
	} else {
		g.believed = offset
	}
}

func (g *guard) startProbation(offset int64, awake time.Duration) {
	g.start = awake
	g.lowest = offset
}

// restartFrom makes the guard take the second latest for the present, and doubt a clock far past it.
func (g *guard) restartFrom(latest int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.settled = latest*1e6 - g.source.Elapsed().Total.Microseconds()
	g.believed = g.settled
}
