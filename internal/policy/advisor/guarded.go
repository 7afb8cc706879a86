package advisor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/internal/base/fault"
)

const (
	// maxAbandoned bounds the goroutines that one hanging strategy can strand.
	maxAbandoned = 16
	// maxText bounds the words of a strategy that reach the log.
	maxText = 500
)

// A guarded strategy cannot panic into, block or share memory with its caller.
type guarded struct {
	strategy compaction.Strategy
	// timeout is 0 for a built-in, which is called directly.
	timeout   time.Duration
	abandoned atomic.Int32
}

func (g *guarded) validate(ctx context.Context, options map[string]string) error {
	_, err := g.call(ctx, func(context.Context) (compaction.Answer, error) {
		return compaction.Answer{}, g.strategy.Validate(options)
	})
	return err
}

func (g *guarded) plan(ctx context.Context, view compaction.View) (compaction.Answer, error) {
	if g.timeout == 0 {
		return callDirectly(ctx, func(ctx context.Context) (compaction.Answer, error) { return g.strategy.Plan(ctx, view) })
	}
	view = CloneView(view)
	return g.call(ctx, func(ctx context.Context) (compaction.Answer, error) {
		a, err := g.strategy.Plan(ctx, view)
		a.Plans = clonePlans(a.Plans)
		a.State = slices.Clone(a.State)
		a.Flush.Tokens = slices.Clone(a.Flush.Tokens)
		return a, err
	})
}

func (g *guarded) call(ctx context.Context, f func(context.Context) (compaction.Answer, error)) (compaction.Answer, error) {
	if g.timeout == 0 {
		return callDirectly(ctx, f)
	}
	if g.abandoned.Load() >= maxAbandoned {
		return compaction.Answer{}, fmt.Errorf("the strategy has not returned from %d earlier calls", maxAbandoned)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, g.timeout, fmt.Errorf("the strategy gave no answer within %v", g.timeout))
	defer cancel()

	var answer compaction.Answer
	var settled atomic.Bool // by whichever comes first, the return or the deadline
	done := make(chan error, 1)
	go func() {
		err := errors.New("the strategy ended its goroutine")
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("the strategy panicked: %s", plain(fmt.Sprint(p)))
			}
			if settled.Swap(true) {
				g.abandoned.Add(-1)
			}
			done <- err
		}()
		a, failure := f(ctx)
		answer = a
		if failure == nil {
			err = nil
		} else {
			err = &strategyError{text: plain(failure.Error()), cause: failure}
		}
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		if !settled.Swap(true) {
			g.abandoned.Add(1)
		}
		return compaction.Answer{}, context.Cause(ctx)
	}
}

func callDirectly(ctx context.Context, f func(context.Context) (compaction.Answer, error)) (_ compaction.Answer, err error) {
	defer fault.Recover(&err, "the strategy")
	return f(ctx)
}

// A strategyError is a strategy's own error, made fit for a log or terminal.
type strategyError struct {
	text  string
	cause error
}

func (e *strategyError) Error() string { return e.text }
func (e *strategyError) Unwrap() error { return e.cause }

// plain returns a strategy's words as one printable line of bounded length.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text[:min(len(text), maxText)])
}

// CloneView returns a copy of v that shares no memory with it.
func CloneView(v compaction.View) compaction.View {
	v.Options = maps.Clone(v.Options)
	v.SSTables = slices.Clone(v.SSTables)
	v.State = slices.Clone(v.State)
	v.Running = clonePlans(v.Running)
	v.Refused = slices.Clone(v.Refused)
	for i := range v.Refused {
		v.Refused[i].Plan = clonePlan(v.Refused[i].Plan)
	}
	return v
}

func clonePlans(plans []compaction.Plan) []compaction.Plan {
	plans = slices.Clone(plans)
	for i := range plans {
		plans[i] = clonePlan(plans[i])
	}
	return plans
}

func clonePlan(p compaction.Plan) compaction.Plan {
	p.Inputs = slices.Clone(p.Inputs)
	p.Cut.Tokens = slices.Clone(p.Cut.Tokens)
	p.Reason = plain(p.Reason)
	return p
}
