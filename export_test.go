package ebb

import "github.com/ebbdb/ebb/internal/base/clock"

// WithSystemClock stands in for the system's clocks, which unlike one from WithClock are not trusted.
func WithSystemClock(source clock.Source) Option { return func(o *options) { o.clock = source } }
