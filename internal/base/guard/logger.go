package guard

import (
	"context"
	"log/slog"
)

// Logger returns a logger that loses a record if the given one panics on it.
func (g *Guard) Logger(logger *slog.Logger) *slog.Logger {
	return slog.New(handler{inner: logger.Handler(), guard: g})
}

type handler struct {
	inner slog.Handler
	guard *Guard
}

func (h handler) catch() {
	if value := recover(); value != nil {
		h.guard.logger.Store(h.guard.record("the logger", value))
	}
}

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	defer h.catch()
	return h.inner.Enabled(ctx, level)
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	defer h.catch()
	err := h.inner.Handle(ctx, record)
	h.guard.logger.Store(nil)
	return err
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return h.derive(func() slog.Handler { return h.inner.WithAttrs(attrs) })
}

func (h handler) WithGroup(name string) slog.Handler {
	return h.derive(func() slog.Handler { return h.inner.WithGroup(name) })
}

// derive returns the guarded result of with, or h itself if that panics.
func (h handler) derive(with func() slog.Handler) (derived handler) {
	derived = h
	defer h.catch()
	derived.inner = with()
	return derived
}
