// Package plugins runs compaction strategies in processes of their own, over
// hashicorp/go-plugin and gRPC.
//
// A plugin is an executable named ebb-plugin-* whose main function calls
// [Serve]; other languages implement proto/ebb/strategy/v1/strategy.proto. A
// program that embeds Ebb starts them with [Load]:
//
//	host, err := plugins.Load(ctx, "plugins")
//	...
//	defer host.Close()
//	db, err := ebb.Open("data", ebb.WithStrategies(host.Strategies()))
//
// A plugin that crashes or stops answering is killed, and started again when it
// is next needed. None outlives its host. A plugin cannot hurt the data through
// this interface, but it is a program that runs with the host's privileges.
package plugins

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ebbdb/ebb/compaction"
)

const (
	namePrefix     = "ebb-plugin-"
	defaultTimeout = 4 * time.Second
)

// ErrClosed is the error of a strategy whose host has been closed.
var ErrClosed = errors.New("plugin host is closed")

// An Option configures a [Host].
type Option func(*config)

type config struct {
	log       safeLogger
	timeout   time.Duration
	checksums map[string]string
}

// WithLogger logs starts, failures and whatever plugins print. By default
// nothing is logged.
func WithLogger(log *slog.Logger) Option { return func(c *config) { c.log.inner = log } }

// WithTimeout sets how long a plugin may take to start, or to answer a call,
// before it is killed. The default is 4 seconds.
func WithTimeout(d time.Duration) Option { return func(c *config) { c.timeout = d } }

// WithChecksums pins executables, by file name, to their SHA-256 in hex. One
// that differs or is not listed is never started. It takes the place of the
// directory's SHA256SUMS file.
func WithChecksums(sums map[string]string) Option {
	return func(c *config) {
		c.checksums = map[string]string{}
		maps.Copy(c.checksums, sums)
	}
}

func newConfig(options []Option) config {
	var c config
	for _, option := range options {
		option(&c)
	}
	if c.log.inner == nil {
		c.log.inner = slog.New(slog.DiscardHandler)
	}
	if c.timeout <= 0 {
		c.timeout = defaultTimeout
	}
	return c
}

// A Host owns plugin processes. It is safe for concurrent use.
type Host struct {
	processes  []*process
	strategies map[string]remote
	problems   []error
}

// Load starts every ebb-plugin-* executable in dir and asks what classes it
// offers. If dir has a SHA256SUMS file, as sha256sum writes it, that pins them.
//
// An executable that does not work is left out and reported by [Host.Problems].
// Load fails only if dir or its checksums cannot be read, or ctx ends.
func Load(ctx context.Context, dir string, options ...Option) (*Host, error) {
	c := newConfig(options)
	entries, err := os.ReadDir(dir)
	if err == nil && c.checksums == nil {
		c.checksums, err = readChecksums(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("load plugins: %w", err)
	}
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), namePrefix) && !entry.IsDir() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return startAll(ctx, paths, c)
}

// Start starts the one executable at path, whatever its name, and fails if it
// does not work.
func Start(ctx context.Context, path string, options ...Option) (*Host, error) {
	h, err := startAll(ctx, []string{path}, newConfig(options))
	if err == nil && len(h.problems) > 0 {
		h.Close()
		return nil, errors.Join(h.problems...)
	}
	return h, err
}

func startAll(ctx context.Context, paths []string, c config) (*Host, error) {
	h := &Host{strategies: map[string]remote{}}
	classes := make([][]string, len(paths))
	errs := make([]error, len(paths))
	var wg sync.WaitGroup
	for i, path := range paths {
		p := newProcess(path, c)
		h.processes = append(h.processes, p)
		wg.Go(func() { classes[i], errs[i] = p.describe(ctx) })
	}
	wg.Wait()
	if err := ctx.Err(); err != nil {
		h.Close()
		return nil, err
	}
	for i, p := range h.processes {
		if errs[i] != nil {
			h.problems = append(h.problems, errs[i])
		}
		h.register(p, classes[i])
	}
	for _, err := range h.problems {
		c.log.emit(slog.LevelError, "plugin left out", "error", err)
	}
	return h, nil
}

// register makes p the source of those classes that have none yet.
func (h *Host) register(p *process, classes []string) {
	used := false
	for _, class := range classes {
		if first, taken := h.strategies[class]; taken {
			h.problems = append(h.problems, fmt.Errorf("plugin %s: class %q is already offered by %s", p.name, class, first.process.name))
			continue
		}
		h.strategies[class] = remote{process: p, class: class}
		used = true
	}
	if !used {
		p.close()
	}
}

// Strategies returns the plugins' strategies by class name, in a new map.
func (h *Host) Strategies() map[string]compaction.Strategy {
	strategies := make(map[string]compaction.Strategy, len(h.strategies))
	for class, s := range h.strategies {
		strategies[class] = s
	}
	return strategies
}

// Problems returns why executables, or classes of theirs, were left out.
func (h *Host) Problems() []error { return slices.Clone(h.problems) }

// Close ends the plugins and waits until they are gone. Close the database first.
func (h *Host) Close() {
	for _, p := range h.processes {
		p.close()
	}
}
