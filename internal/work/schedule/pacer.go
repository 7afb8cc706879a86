package schedule

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/time/rate"

	"github.com/ebbdb/ebb/internal/work/rewrite"
)

// paceStep is how many bytes a purge may pass between two pauses.
const paceStep = 64 << 10

// pacer holds a purge to its rate and lets other goroutines go first, until it is late or awaited.
func (s *Scheduler) pacer(deadline int64) rewrite.Pacer {
	limiter := rate.NewLimiter(rate.Limit(s.PurgeRate), 4*paceStep)
	hurry := func() bool { return s.Manual || s.waiters.Load() > 0 || s.Clock.Now() >= deadline }
	return func(ctx context.Context, bytes int) error {
		if !hurry() {
			runtime.Gosched()
		}
		for ; bytes > 0 && ctx.Err() == nil && !hurry(); bytes -= paceStep {
			delay := limiter.ReserveN(time.Now(), min(bytes, paceStep)).Delay()
			// At a low rate one delay can last for hours, so it is cut into ticks.
			for ; delay > 0 && ctx.Err() == nil && !hurry(); delay -= tick {
				sleep(ctx, min(delay, tick))
			}
		}
		return ctx.Err()
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
