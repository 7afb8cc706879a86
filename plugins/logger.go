package plugins

import (
	"context"
	"log/slog"
)

// safeLogger loses a record if the program's logger panics on it. Records are logged on goroutines
// whose panics the program could not recover.
type safeLogger struct {
	inner  *slog.Logger
	plugin string
}

func (l safeLogger) emit(level slog.Level, message string, args ...any) {
	defer func() { _ = recover() }()
	logger := l.inner
	if l.plugin != "" {
		logger = logger.With("plugin", l.plugin)
	}
	logger.Log(context.Background(), level, message, args...)
}
