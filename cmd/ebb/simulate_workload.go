package main

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ebbdb/ebb/compaction/sim"
)

// workloadFlags choose named workloads, and change any of their parameters.
type workloadFlags struct {
	Workload     []string       `short:"w" group:"Workload" enum:"uniform-overwrite,insert-only,time-series,delete-heavy" placeholder:"NAME" help:"Any of ${enum}. The default is all. The flags below change them into your own."`
	Size         sizeFlag       `group:"Workload" default:"32GiB" help:"Bytes written in all."`
	FlushSize    *sizeFlag      `group:"Workload" placeholder:"SIZE" help:"Bytes written between flushes (64MiB, or 1/1024 of the size if that is more)."`
	KeySpace     *sizeFlag      `group:"Workload" placeholder:"SIZE" help:"Size of a table with every key once; 0 makes each write a new row."`
	RowSize      *sizeFlag      `group:"Workload" placeholder:"SIZE" help:"Bytes of a row (200)."`
	Deletes      *float64       `group:"Workload" placeholder:"SHARE" help:"Share of the writes that delete, from 0 to 1."`
	OnePartition bool           `group:"Workload" help:"Make the keys the rows of one partition."`
	Ascending    bool           `group:"Workload" help:"Write that partition's rows in order; the key space must be 0."`
	Duration     *time.Duration `group:"Workload" placeholder:"TIME" help:"How long the writes take (720h)."`
	TTL          *time.Duration `group:"Workload" placeholder:"TIME" help:"How long a row lives; 0 is forever."`
	Grace        *time.Duration `group:"Workload" placeholder:"TIME" help:"How long a tombstone is kept (0s)."`
	PurgeWithin  *time.Duration `group:"Workload" placeholder:"TIME" help:"The purge deadline (240h)."`
	Seed         uint64         `group:"Workload" help:"Seed for the choice of keys."`
}

func (f *workloadFlags) workloads() []sim.Workload {
	var chosen []sim.Workload
	for _, w := range sim.Workloads(int64(f.Size)) {
		if len(f.Workload) > 0 && !slices.Contains(f.Workload, w.Name) {
			continue
		}
		override(&w.FlushBytes, (*int64)(f.FlushSize))
		override(&w.KeySpace, (*int64)(f.KeySpace))
		override(&w.RowBytes, (*int64)(f.RowSize))
		override(&w.Deletes, f.Deletes)
		w.OnePartition, w.Ascending = f.OnePartition, f.Ascending
		override(&w.Duration, f.Duration)
		override(&w.TTL, f.TTL)
		override(&w.Grace, f.Grace)
		override(&w.PurgeWithin, f.PurgeWithin)
		w.Seed = f.Seed
		chosen = append(chosen, w)
	}
	return chosen
}

func override[T any](field, flag *T) {
	if flag != nil {
		*field = *flag
	}
}

// A sizeFlag is a number of bytes, written like 64MiB or 1TB.
type sizeFlag int64

func (s *sizeFlag) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 {
		return fmt.Errorf("want a size such as 64MiB, not %q", text)
	}
	*s = sizeFlag(n)
	return nil
}
