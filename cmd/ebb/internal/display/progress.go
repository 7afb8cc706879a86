package display

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

const (
	redrawPeriod = 250 * time.Millisecond
	logPeriod    = 10 * time.Second
)

// Progress reports on standard error until stop is called, which may be more than once. Quick work
// shows nothing. A terminal gets a bar, or a spinner if total is not positive, which stop erases.
// Anything else gets a line now and then. Status is called from another goroutine.
func Progress(total int64, status func() (done int64, text string)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if IsTerminal(os.Stderr) {
			drawBar(ctx, total, status)
			return
		}
		for wait(ctx, logPeriod) {
			_, text := status()
			fmt.Fprintln(os.Stderr, text)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func drawBar(ctx context.Context, total int64, status func() (int64, string)) {
	if !wait(ctx, redrawPeriod) {
		return
	}
	if total <= 0 {
		total = -1
	}
	bar := progressbar.NewOptions64(total, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(24),
		progressbar.OptionSpinnerType(14), progressbar.OptionSetSpinnerChangeInterval(0))
	// A bar that cannot be drawn is no reason to stop the work.
	for wait(ctx, redrawPeriod) {
		done, text := status()
		_ = bar.Set64(done)
		bar.Describe(text)
	}
	_ = bar.Clear()
}

func wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
