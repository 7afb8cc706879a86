package sstable

import (
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// Entry is a row or the head of a partition. It is valid until the next one.
type Entry struct {
	Partition row.Key
	Row       *row.Row // of a row in pieces, IsPiece is set on all but the first
	IsHead    bool
}

// walker reads single chunks, with no help from their neighbours or from the cache.
type walker struct {
	decoder rowDecoder
	probe   row.Unpacked
	window  window
}

// walk visits the entries of one chunk, which may be wide, and returns its flags.
func (w *walker) walk(c *Contents, at extent, visit func(Entry) error) (flags byte, err error) {
	ch, err := c.readChunk(at, &w.window)
	if err != nil {
		return 0, err
	}
	defer ch.release()
	next := 0
	for part := range ch.partitions {
		end := ch.starts.at(part + 1)
		if ch.starts.at(part) != int64(next) || end <= int64(next) || end > int64(ch.rows) {
			return 0, c.corrupt(at, "malformed partition")
		}
		key := ch.keys.at(part, &w.probe)
		e := Entry{Partition: row.Key{Token: schema.Token(key), Bytes: key}}
		for ; next < int(end); next++ {
			e.Row = w.decoder.decode(ch, next, c.reader.store.limits().Cells)
			if e.Row == nil || e.Row.Wide != nil && e.Row.EachCell(func(*row.Cell) {}) != nil {
				return 0, c.corrupt(at, "malformed row")
			}
			e.Row.IsPiece = ch.isLaterPiece(next)
			e.IsHead = ch.shapes.at(next)&shapeHead != 0
			if err := visit(e); err != nil {
				return 0, err
			}
		}
	}
	if next != ch.rows {
		return 0, c.corrupt(at, "rows that belong to no partition")
	}
	return ch.flags, nil
}
