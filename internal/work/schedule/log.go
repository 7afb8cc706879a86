package schedule

import (
	"context"
	"errors"
)

// Spill implements commit.Flusher. A writer leaves the system call to another core while that keeps up.
func (s *Scheduler) Spill() error {
	if s.Manual || s.Log.Behind() {
		return s.Log.Spill()
	}
	s.spills.notify()
	return nil
}

func (s *Scheduler) spillStep(context.Context) (bool, error) { return false, s.Log.Spill() }

func (s *Scheduler) syncStep(ctx context.Context) (bool, error) {
	if end := s.Log.End(); s.Log.Synced() < end {
		return false, s.Log.Sync(ctx, end)
	}
	return false, nil
}

// trimLog settles a manifest whose last commit failed, and deletes the segments that nothing needs.
func (s *Scheduler) trimLog(ctx context.Context) (bool, error) {
	var settleErr error
	if s.Registry.Doubtful() {
		settleErr = s.Registry.Checkpoint(0, 0)
	}
	trimmed, trimErr := s.Pipeline.Trim(ctx)
	return trimmed, errors.Join(settleErr, trimErr)
}
