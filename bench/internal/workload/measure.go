package workload

import (
	"errors"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// A meter reports time and allocations per op, for benchmarks in which one
// iteration performs many ops.
type meter struct {
	ops                int
	elapsed            time.Duration
	allocs, allocBytes uint64
}

func (m *meter) run(ops int, work func() error) error {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	err := work()
	m.elapsed += time.Since(start)
	runtime.ReadMemStats(&after)
	m.ops += ops
	m.allocs += after.Mallocs - before.Mallocs
	m.allocBytes += after.TotalAlloc - before.TotalAlloc
	return err
}

func (m *meter) report(b *testing.B) {
	ops := float64(m.ops)
	b.ReportMetric(float64(m.elapsed.Nanoseconds())/ops, "ns/op")
	// The testing package would round these down under its own names.
	b.ReportMetric(float64(m.allocs)/ops, "mallocs/op")
	b.ReportMetric(float64(m.allocBytes)/ops, "malloc-B/op")
}

// repeat runs rounds of work, of so many ops each, for the benchmark's duration.
func (t *turn) repeat(ops int, work func() error) {
	var m meter
	for t.Loop() {
		t.check(m.run(ops, work))
	}
	m.report(t.B)
}

// inParallel runs work on n goroutines.
func inParallel(n int, work func(worker int) error) error {
	var wg sync.WaitGroup
	errs := make([]error, n)
	for worker := range n {
		wg.Go(func() { errs[worker] = work(worker) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// A footprint is what the system says that a process has used. That treats all
// engines alike, whether they use the Go heap, malloc or mapped files. It needs
// Linux; elsewhere it is zero.
type footprint struct {
	written, peak int64 // bytes
}

// watchFootprint returns a function that tells what has been used since this call.
func watchFootprint() func() footprint {
	debug.FreeOSMemory()
	written := procValue("io", "write_bytes:")
	resident := procValue("status", "VmRSS:")
	peakIsReset := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) == nil
	return func() footprint {
		f := footprint{written: procValue("io", "write_bytes:") - written}
		if peakIsReset {
			f.peak = (procValue("status", "VmHWM:") - resident) << 10
		}
		return f
	}
}

func procValue(file, name string) (value int64) {
	text, _ := os.ReadFile("/proc/self/" + file)
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == name {
			value, _ = strconv.ParseInt(fields[1], 10, 64)
		}
	}
	return value
}
