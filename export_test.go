package ebb

import "context"

// WithManualSteps starts no background goroutines: work happens in Step, and in calls that wait for it.
func WithManualSteps() Option { return func(o *options) { o.manual = true } }

// Step takes one step of a lane of background work: 0 flushes, 1 purges, 2 and 3 compact.
func (db *DB) Step(ctx context.Context, lane int) (worked bool, err error) {
	return db.scheduler.Step(ctx, lane)
}
