package row

import (
	"iter"

	"github.com/ebbdb/ebb/internal/base/shortcut"
)

// Limits says how much of a row is in memory at once.
type Limits struct {
	Cells      int // a row with more is decoded as a wide one
	PieceCells int
	PieceBytes int // of paths and values; but a piece has at least one cell, however large
}

// LimitsWithout returns the limits of a database that does without some shortcuts.
// A piece usually takes 14 MiB of memory at most.
func LimitsWithout(off shortcut.Set) Limits {
	if off.Has(shortcut.WholeRows) {
		return Limits{Cells: 1, PieceCells: 2, PieceBytes: 64}
	}
	return Limits{Cells: MaxCells, PieceCells: 1 << 17, PieceBytes: 4 << 20}
}

// maxWholeBytes is the size up to which a row of few cells is written whole. It admits every such
// row that one batch can write.
const maxWholeBytes = 32 << 20

// NeedsPieces reports whether r is too large to be written or sent on as it is.
// It takes r's Size, which its callers need anyway.
func (r *Row) NeedsPieces(size int) bool {
	return r.Wide != nil || size > maxWholeBytes && len(r.Cells) > 1 && !r.IsPiece
}

// Pieces yields r as rows of its key that are not wide, and which together say what it does. The
// first has r's marker and deletions, and all have the range deletion that covers the key. The
// caller may change a piece, which is valid until the next. A failure comes last, with no piece.
func (r *Row) Pieces(limits Limits) iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) {
		var gathered CellBuffer
		piece := *r
		after := r.After
		cells := r.OpenCells()
		for c := cells.Next(); ; {
			c = gathered.refill(c, cells, limits)
			if err := cells.Err(); err != nil {
				yield(nil, err)
				return
			}
			piece.Cells, piece.Wide, piece.IsPiece = gathered.Cells, nil, true
			if !yield(&piece, nil) || c == nil {
				return
			}
			piece = Row{Key: piece.Key, Before: after, After: after}
		}
	}
}

// CellBuffer holds copies of cells, with their bytes.
type CellBuffer struct {
	Cells []Cell
	block []byte // takes the next bytes; a full one is left to the cells that point into it
}

// maxBufferBlock is the size at which the blocks of a CellBuffer stop growing.
const maxBufferBlock = 1 << 20

// Reset empties b, and keeps its storage for the next cells.
func (b *CellBuffer) Reset() {
	clear(b.Cells) // so that they keep no full block alive
	b.Cells = b.Cells[:0]
	b.block = b.block[:0]
}

// Add appends a copy of c.
func (b *CellBuffer) Add(c *Cell) {
	b.Cells = append(b.Cells, Cell{Stamp: c.Stamp, Column: c.Column, Path: b.copy(c.Path), Value: b.copy(c.Value)})
}

func (b *CellBuffer) copy(bytes []byte) []byte {
	if bytes == nil {
		return nil
	}
	if b.block == nil || len(bytes) > cap(b.block)-len(b.block) {
		b.block = make([]byte, 0, max(len(bytes), min(2*cap(b.block), maxBufferBlock), 256))
	}
	start := len(b.block)
	b.block = append(b.block, bytes...)
	return b.block[start:len(b.block):len(b.block)]
}

// refill replaces the cells with c and as many after it as fit, and returns the first left over.
func (b *CellBuffer) refill(c *Cell, rest CellStream, limits Limits) *Cell {
	b.Reset()
	for bytes := 0; c != nil && len(b.Cells) < limits.PieceCells; c = rest.Next() {
		bytes += c.Size()
		if bytes > limits.PieceBytes && len(b.Cells) > 0 {
			break
		}
		b.Add(c)
	}
	return c
}
