package rewrite

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/merge"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/policy/purge"
	"github.com/ebbdb/ebb/internal/state/tree"
	"github.com/ebbdb/ebb/internal/store/sstable"
)

// checkInterval is how many rows a job passes between looks at its context and its pacer.
const checkInterval = 256

// cellsPerStep is how many cells of a large row count as one more row.
const cellsPerStep = 16

// job merges some sources into new files.
type job struct {
	output
	rules  purge.Rules
	guard  guard
	pace   Pacer
	limits row.Limits

	input      merge.Partitions
	iterators  []*sstable.Iterator
	shadow     *shadow
	span       row.Span // of blocks; empty in a dry run
	mayDrop    bool     // some stamp or column of the input is dead
	ttlDeletes int64

	rows, bytes int // since the last check
}

func (w *Rewriter) newJob(table *catalog.Table, now int64) *job {
	off := w.Registry.Off()
	j := &job{
		output:  output{registry: w.Registry, table: table, now: now, deletions: purge.NoDeletions, maxFiles: math.MaxInt},
		limits:  row.LimitsWithout(off),
		rules:   purge.For(table.Table),
		guard:   guard{now: now, deletions: purge.NoDeletions},
		mayDrop: len(table.Dropped) > 0 || off.Has(shortcut.NothingDead),
		span:    row.Span{Max: row.MaxBlock, Now: now, NeedMarker: len(table.Dropped) > 0},
	}
	j.input.SwitchOff(off)
	if off.Has(shortcut.Blocks) {
		j.span.Max = 0
	}
	return j
}

// add adds a source that has no token before first.
func (j *job) add(source row.Source, first int64, summary row.Summary, deletions purge.Deletions) {
	j.deletions = j.deletions.Join(deletions)
	if summary.FirstDeath <= j.now {
		j.mayDrop, j.guard.deletions = true, j.guard.deletions.Join(purge.DeletionsOf(summary))
	}
	if summary.FirstExpiry <= j.now {
		source = &expiryMeter{Source: source, now: j.now, units: &j.ttlDeletes}
	}
	j.input.Add(source, first)
}

// open returns an iterator of all of f. It leaves the cache to the readers.
func (j *job) open(f *tree.File) (*sstable.Iterator, error) {
	contents, err := f.Reader.Contents()
	if err != nil {
		return nil, err
	}
	it := new(sstable.Iterator)
	it.Reset(contents, sstable.Caching{})
	it.SeekPartition(row.Key{Token: math.MinInt64})
	j.iterators = append(j.iterators, it)
	return it, nil
}

// merge rewrites the claimed files, less what the shadows hide.
func (j *job) merge(ctx context.Context, c *tree.Claim, shadows []*tree.File) (tree.Output, error) {
	claimed := map[*tree.File]bool{}
	for _, f := range c.Files {
		it, err := j.open(f)
		if err != nil {
			return tree.Output{}, err
		}
		j.add(it, f.Stats.MinToken, f.Stats.Summary, f.Hides)
		claimed[f] = true
	}
	others := slices.DeleteFunc(slices.Clone(c.Version.Files), func(f *tree.File) bool {
		return claimed[f] || f.Hidden == purge.Unflagged || !slices.ContainsFunc(c.Files, func(input *tree.File) bool {
			return input.MayHide(&f.File.File) && input.SharesRows(f)
		})
	})
	j.guard.watch(c.Version.Memtables, others, true)
	c.Version = c.Version.Narrow(j.guard.memtables, slices.Concat(c.Files, j.guard.files, shadows))
	if len(shadows) > 0 {
		j.shadow = &shadow{files: shadows}
	}
	return j.run(ctx)
}

// run writes the output, which it discards if it fails.
func (j *job) run(ctx context.Context) (tree.Output, error) {
	err := j.visit(ctx, func(key row.Key, r *row.Row, isHead bool) bool {
		if j.mayDrop {
			r.Retain(j.keep)
		}
		if !r.Empty() {
			j.write(key, r, isHead)
		}
		return j.err == nil
	})
	if err == nil {
		err = j.finish()
	}
	if err != nil {
		j.discard()
		return tree.Output{}, err
	}
	return tree.Output{Files: j.files, TTLDeletes: j.ttlDeletes}, nil
}

// keep decides the fate of one stamp.
func (j *job) keep(s *row.Stamp, column uint32) bool {
	switch {
	case column != 0 && j.table.IsDropped(column):
		return false
	case j.now < s.Expiry:
		return true
	case s.Kind == row.Live:
		s.Kind = row.Expired
	}
	return j.now < j.rules.Droppable(*s) || j.guard.needs(*s)
}

// visitor takes a row, a head or a piece of either, none of them wide. It reports whether to go on.
type visitor func(key row.Key, r *row.Row, isHead bool) bool

// visit calls do with each head and row of the input, less what the shadow hides, until it says stop.
func (j *job) visit(ctx context.Context, do visitor) error {
	defer j.release()
	for p := j.input.NextPartition(); p != nil; p = j.input.NextPartition() {
		j.guard.enter(p.Key)
		j.startPartition(p.Key)
		// The merge takes the partition's deletion now, before do may drop it from the head.
		j.input.Seek(row.Everything)
		j.shadow.enter(p.Key)
		r, isHead := p.Head, p.Head != nil
		if !isHead {
			r = j.input.Next()
		}
		for ; r != nil; r, isHead = j.input.Next(), false {
			j.shadow.meet(r.Key, isHead)
			if more, err := j.visitRow(ctx, p.Key, r, isHead, do); !more {
				return err
			}
			if err := j.passBlocks(ctx, p.Key); err != nil {
				return err
			}
		}
	}
	return j.input.Err()
}

func (j *job) visitRow(ctx context.Context, key row.Key, r *row.Row, isHead bool, do visitor) (more bool, err error) {
	if r.NeedsPieces() {
		return j.visitPieces(ctx, key, r, isHead, do)
	}
	if err := j.step(ctx, 1+len(r.Cells)/cellsPerStep, r.Size); err != nil {
		return false, err
	}
	j.shadow.subtract(r)
	more = j.shadow.failure() == nil && do(key, r, isHead)
	return more, cmp.Or(j.shadow.failure(), j.err)
}

func (j *job) visitPieces(ctx context.Context, key row.Key, r *row.Row, isHead bool, do visitor) (more bool, err error) {
	for piece, err := range r.Pieces(j.limits) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return false, err
		}
		if more, err := j.visitRow(ctx, key, piece, isHead, do); !more {
			return false, err
		}
	}
	return true, nil
}

// passBlocks writes the blocks that come next. Nothing in them is dead but a dropped column.
func (j *job) passBlocks(ctx context.Context, key row.Key) error {
	for j.span.Max > 0 && j.err == nil && j.shadow.absent() {
		b := j.input.NextBlock(&j.span)
		if b == nil {
			break
		}
		if j.span.NeedMarker {
			b.Retain(func(column uint32) bool { return !j.table.IsDropped(column) })
		}
		j.writeBlock(key, b)
		if err := j.step(ctx, b.Len, func() int { return b.Size(0, b.Len) }); err != nil {
			return err
		}
	}
	return j.err
}

// step counts some rows, and now and then consults the pacer and the context.
func (j *job) step(ctx context.Context, rows int, size func() int) error {
	if j.pace != nil {
		j.bytes += size()
	}
	if j.rows += rows; j.rows < checkInterval {
		return nil
	}
	bytes := j.bytes
	if j.rows, j.bytes = 0, 0; j.pace != nil {
		return j.pace(ctx, bytes)
	}
	return ctx.Err()
}

func (j *job) release() {
	for _, it := range j.iterators {
		it.Release()
	}
	j.shadow.release()
}

// expiryMeter counts the TTLDeletes of one source: its versions of rows that expiry changes.
type expiryMeter struct {
	row.Source
	now     int64
	units   *int64
	keySize int
}

func (m *expiryMeter) NextPartition() *row.Partition {
	p := m.Source.NextPartition()
	if p != nil {
		m.keySize = len(p.Bytes)
		m.count(p.Head)
	}
	return p
}

func (m *expiryMeter) Next() *row.Row { return m.count(m.Source.Next()) }

func (m *expiryMeter) count(r *row.Row) *row.Row {
	if r == nil {
		return nil
	}
	first := r.FirstExpiry()
	if r.Wide != nil {
		// The merge reads the same cells, and reports any failure.
		size, _ := r.Measure(func(c *row.Cell) {
			if c.Kind == row.Live {
				first = min(first, c.Expiry)
			}
		})
		m.add(first, size)
	} else if first <= m.now {
		m.add(first, r.Size())
	}
	return r
}

func (m *expiryMeter) add(firstExpiry int64, size int) {
	if firstExpiry <= m.now {
		*m.units += row.Units(m.keySize+size, sstable.TTLUnit)
	}
}
