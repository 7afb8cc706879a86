package sim

import (
	"errors"
	"fmt"
	"time"
)

// maxFlushes bounds the time and memory of a run.
const maxFlushes = 1 << 16

// A Workload describes writes that arrive at a steady rate, to keys drawn
// uniformly at random unless they ascend. Sizes are those on disk.
type Workload struct {
	Name string
	// Bytes is how much is written in all, with a delete counted as a row.
	Bytes int64
	// FlushBytes is how much of that comes between two flushes.
	FlushBytes int64
	// KeySpace is the size of a table that holds every key once. Zero makes
	// each write a new row.
	KeySpace int64
	// OnePartition makes the keys the rows of one partition, as in an ordered
	// key-value table. Otherwise each has a partition of its own.
	OnePartition bool
	// Ascending writes the rows of that partition in order, each once.
	Ascending bool
	// Deletes is the share of writes, from 0 to 1, that delete their key.
	Deletes float64
	// RowBytes and TombstoneBytes are the sizes of a row and of its deletion.
	RowBytes, TombstoneBytes int64
	// Duration is how long the writes take, and Idle how long the run goes on after them.
	Duration, Idle time.Duration
	// TTL, unless zero, is how long a row lives.
	TTL time.Duration
	// Grace is the table's gc_grace_seconds, and PurgeWithin its purge_within_seconds.
	Grace, PurgeWithin time.Duration
	// Major ends the run with a major compaction.
	Major bool
	// Seed chooses the keys. Equal workloads give equal results.
	Seed uint64
}

// Workloads returns the named workloads at a size of bytes: uniform-overwrite,
// insert-only, time-series and delete-heavy. Each lasts 30 days, with a grace
// of 0, and flushes every 64 MiB, or 1,024 times if that is less often.
func Workloads(bytes int64) []Workload {
	const day = 24 * time.Hour
	base := Workload{
		Bytes: bytes, FlushBytes: max(64<<20, bytes/1024), RowBytes: 200, TombstoneBytes: 20,
		Duration: 30 * day, PurgeWithin: 10 * day,
	}
	overwrite, insert, series, deletes := base, base, base, base
	overwrite.Name = "uniform-overwrite"
	overwrite.KeySpace = max(bytes/4, 1)
	insert.Name = "insert-only"
	series.Name, series.TTL = "time-series", 10*day
	deletes.Name = "delete-heavy"
	deletes.KeySpace = max(bytes/4, 1)
	deletes.Deletes = 0.4
	return []Workload{overwrite, insert, series, deletes}
}

func (w Workload) flushes() int64 { return (w.Bytes-1)/w.FlushBytes + 1 }

func (w Workload) validate() error {
	switch {
	case w.Bytes <= 0 || w.FlushBytes <= 0 || w.RowBytes <= 0 || w.Duration <= 0:
		return errors.New("the bytes written, the flush size, the row size and the duration must be positive")
	case w.Bytes > 1<<56 || w.KeySpace > 1<<56:
		return errors.New("the bytes written and the key space must be at most 64 PiB")
	case w.KeySpace < 0 || w.TombstoneBytes < 0 || min(w.Idle, w.TTL, w.Grace, w.PurgeWithin) < 0:
		return errors.New("no size or time may be negative")
	case !(w.Deletes >= 0 && w.Deletes <= 1):
		return fmt.Errorf("the share of deletes must be from 0 to 1, not %g", w.Deletes)
	case w.Deletes > 0 && w.KeySpace == 0:
		return errors.New("deletes need a key space")
	case w.Ascending && (!w.OnePartition || w.KeySpace > 0):
		return errors.New("ascending keys need one partition, and no key space")
	case w.flushes() > maxFlushes:
		return fmt.Errorf("that makes %d flushes, and the limit is %d: raise the flush size", w.flushes(), maxFlushes)
	}
	return nil
}
