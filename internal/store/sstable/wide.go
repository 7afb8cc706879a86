package sstable

import (
	"bytes"

	"github.com/ebbdb/ebb/internal/data/row"
)

// wide returns the cells of row i of the current chunk, and of its later pieces. They are read by
// an iterator of their own, so they outlast the chunk.
func (it *Iterator) wide(i int) *row.Wide {
	number := it.number
	return row.NewWide(func() row.CellStream {
		s := new(pieceStream)
		s.it.Reset(it.ctx, it.file, it.caching)
		if it.holds(number) {
			it.chunk.refs.Add(1)
			s.it.chunk, s.it.number = it.chunk, number
		}
		s.open(number, i)
		return s
	})
}

// pieceStream yields the cells of one row, chunk after chunk. It holds one chunk at a time.
// If it is not read to its end, that chunk is left to the garbage collector and is not reused.
type pieceStream struct {
	it     Iterator
	piece  row.CellStream // nil at the end
	goesOn bool
	last   row.Cell // the column and path of the last cell, which the next piece must follow
}

// open starts on the piece that is row i of a chunk.
func (s *pieceStream) open(number, i int) {
	s.piece = nil
	if !s.it.load(number) {
		return
	}
	r := s.it.decoder.decode(s.it.chunk, i, s.it.maxCells)
	if r == nil {
		s.it.fail("malformed row")
		return
	}
	s.piece, s.goesOn = r.OpenCells(), s.it.chunk.hasLaterPiece(i)
}

func (s *pieceStream) Next() *row.Cell {
	if s.piece == nil {
		return nil
	}
	c := s.piece.Next()
	if c == nil {
		c = s.nextPiece()
	}
	if c != nil {
		s.last.Column, s.last.Path = c.Column, c.Path
	}
	return c
}

// nextPiece returns the first cell after the piece that has ended, or nil.
func (s *pieceStream) nextPiece() *row.Cell {
	s.last.Path = bytes.Clone(s.last.Path)
	for s.piece.Err() == nil && s.goesOn {
		s.open(s.it.number+1, 0)
		if s.piece == nil {
			return nil
		}
		c := s.piece.Next()
		if !s.it.chunk.isLaterPiece(0) || c != nil && c.Order(&s.last) <= 0 {
			return s.fail("the pieces of a row do not follow each other")
		}
		if c != nil {
			return c
		}
	}
	if s.piece.Err() != nil {
		return s.fail("malformed row")
	}
	s.it.drop()
	s.piece = nil
	return nil
}

func (s *pieceStream) fail(reason string) *row.Cell {
	s.it.fail(reason)
	s.piece = nil
	return nil
}

func (s *pieceStream) Err() error { return s.it.err }
