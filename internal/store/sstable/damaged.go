package sstable

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

// Damaged is what can be read of a file that may be damaged.
type Damaged struct {
	// Table is the definition that the file was written with, or nil if that is unknown.
	Table *schema.Table
	// Stats is the file's own record, or nil if that is lost.
	Stats *Stats
	// Damage is what is wrong with the parts of the file that hold no rows.
	Damage error

	file   *Contents
	chunks []listing
}

// listing is a chunk, or else rows whose chunks cannot be located.
type listing struct {
	indexEntry
	lost error
	open bool // the lost rows run to the file's end
}

// Place is a position in a file's order.
type Place struct {
	Partition, Clustering []byte
}

// Gap is a stretch of a file that cannot be read. It lies after one place and includes the other,
// which are nil for the file's start and end.
type Gap struct {
	After, Through *Place
	Cause          error
}

// OpenDamaged opens the SSTable at any path. If its own definition of its table is lost, it is read
// with fallback, which may be nil. Damage is no error, but a file from a later release is.
func (s *Store) OpenDamaged(ctx context.Context, path string, fallback *schema.Table) (*Damaged, error) {
	c := &Contents{reader: &Reader{store: s, handle: handle{path: path}}}
	d := &Damaged{file: c}
	d.Damage = c.loadProperties()
	if c.props.ID != 0 { // whatever the file's name says
		c.reader.id = c.props.ID
		d.Damage = c.loadProperties()
	}
	if errors.Is(d.Damage, fault.ErrVersion) {
		d.Close()
		return nil, d.Damage
	}
	if d.Damage == nil {
		var tableErr error
		d.Stats = &c.props.Stats
		d.Table, tableErr = c.Table()
		d.Damage = cmp.Or(c.loadIndex(), tableErr, c.loadFilter())
	}
	if c.top != nil {
		d.listFromIndex()
	} else {
		d.listFromChecksums(ctx)
	}
	d.Table = cmp.Or(d.Table, fallback)
	if d.Stats == nil && d.Table != nil {
		settings := d.Table.Options.Compression
		c.codec, _ = s.codec(settings.Class, settings.Options) // without it, compressed chunks are gaps
	}
	return d, nil
}

// Close closes the file.
func (d *Damaged) Close() { d.file.reader.Close() }

func (d *Damaged) listFromIndex() {
	for n, e := range d.file.top.entries() {
		if page, err := d.file.page(n, false); err != nil {
			d.chunks = append(d.chunks, listing{indexEntry: e, lost: err})
		} else {
			d.list(page)
		}
	}
}

func (d *Damaged) list(page *index) {
	for _, e := range page.entries() {
		d.chunks = append(d.chunks, listing{indexEntry: e})
	}
}

// listFromChecksums finds the pages of the index from the file's start, for want of its end.
func (d *Damaged) listFromChecksums(ctx context.Context) {
	c := d.file
	var blocks []extent
	err := c.reader.use(0, func(f vfs.File) (err error) {
		blocks, err = findBlocks(ctx, f)
		return err
	})
	first := 0 // the first block since the last page
	for i, block := range blocks {
		c.props.Table = block
		if table, err := c.Table(); err == nil && table.Name != "" {
			d.Table, first = cmp.Or(d.Table, table), -1 // it follows every page
			break
		}
		page, err := c.readIndex(block, i-first)
		if err == nil && i > first && lists(page, blocks[first:i]) {
			d.list(page)
			first = i + 1
		}
	}
	// Only the last page is short.
	complete := first < 0 || len(d.chunks)%pageEntries != 0 || d.Stats != nil && len(d.chunks) == c.props.Chunks
	if !complete {
		d.chunks = append(d.chunks, listing{lost: cmp.Or(err, d.Damage), open: true})
	}
}

// lists reports whether the entries of a page are for the given blocks, which are as many.
func lists(page *index, blocks []extent) bool {
	for i, e := range page.entries() {
		if e.Offset != blocks[i].Offset || e.Size != blocks[i].Size {
			return false
		}
	}
	return true
}

// findBlocks returns the blocks up to the first damaged one. Each ends where its checksum follows.
func findBlocks(ctx context.Context, f vfs.File) (blocks []extent, err error) {
	in := bufio.NewReaderSize(io.NewSectionReader(f, 0, math.MaxInt64), writeSize)
	block, crc := extent{}, ^uint32(0)
	for block.Size < maxBlockSize {
		next, err := in.Peek(1 + trailerSize)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return blocks, err
		}
		used := 1
		crc = castagnoli[byte(crc)^next[0]] ^ crc>>8
		block.Size++
		if ^crc == binary.LittleEndian.Uint32(next[1:]) {
			block.Length, used = block.Size, len(next)
			blocks = append(blocks, block)
			block, crc = extent{Offset: block.end()}, ^uint32(0)
			if err := ctx.Err(); err != nil {
				return blocks, err
			}
		}
		_, _ = in.Discard(used) // they are buffered
	}
	return blocks, nil
}

// Walk gives visit each readable entry, and lose each gap, in order. Their errors end it.
//
// The entries make a well-formed file: a range deletion that runs into a gap ends there, since
// nothing says how far it went. No row is wide: a large one comes as several pieces.
func (d *Damaged) Walk(ctx context.Context, visit func(Entry) error, lose func(Gap) error) error {
	w := mender{visit: visit}
	var after *Place
	for _, chunk := range d.chunks {
		if err := ctx.Err(); err != nil {
			return err
		}
		gap := Gap{After: after, Cause: chunk.lost}
		if !chunk.open {
			gap.Through = &Place{Partition: chunk.partition, Clustering: chunk.clustering}
		}
		after = gap.Through
		if gap.Cause == nil {
			gap.Cause = w.chunk(d.file, chunk.extent)
		}
		if gap.Cause != nil && w.endRange() == nil {
			w.err = lose(gap)
		}
		if w.err != nil {
			return w.err
		}
	}
	return w.endRange()
}

// mender passes entries on, and keeps their range deletions consistent.
type mender struct {
	visit  func(Entry) error
	err    error // of the caller's function
	walker walker
	order  order
}

func (w *mender) chunk(c *Contents, at extent) error {
	_, err := w.walker.walk(c, at, func(e Entry) error {
		if w.order.starts(e) && w.endRange() != nil {
			return w.err
		}
		if e.Row.IsPiece && !w.order.continues(e) {
			// The start of its row is lost. It stands in for that, unless the row has been closed off.
			if !w.order.starts(e) && (e.IsHead || bytes.Compare(e.Row.Key, w.order.key) < 0) {
				return nil
			}
			e.Row.IsPiece = false
		}
		e.Row.Before = w.order.open
		if e.Row.Empty() {
			return nil
		}
		if !w.order.admit(e) {
			return c.corrupt(at, "rows are out of order")
		}
		w.err = w.pass(e, c.reader.store.limits())
		return w.err
	})
	return err
}

// pass gives the caller an entry, in pieces if it is wide.
func (w *mender) pass(e Entry, limits row.Limits) error {
	if e.Row.Wide == nil {
		return w.visit(e)
	}
	later := e.Row.IsPiece
	for piece, err := range e.Row.Pieces(limits) {
		if err != nil {
			return err
		}
		piece.IsPiece, later = later, true
		e.Row = piece
		if err := w.visit(e); err != nil {
			return err
		}
	}
	return nil
}

// endRange ends the range deletion in force, if any, just after the last row.
func (w *mender) endRange() error {
	if o := &w.order; w.err == nil && o.open.Kind != row.None {
		end := Entry{Partition: o.partition, Row: &row.Row{Key: append(slices.Clone(o.key), 0), Before: o.open}}
		o.admit(end)
		w.err = w.visit(end)
	}
	return w.err
}
