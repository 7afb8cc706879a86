package rewrite

import (
	"bytes"

	"github.com/ebbdb/ebb/internal/data/row"
)

// This file ends an output file inside a partition. Each file must be whole in itself, since any of
// them may later be merged, purged or dropped without its neighbours. So the head goes to the first
// alone, the pieces of a row stay together, and a range deletion is cut in two.

// overrun is the share of its size by which a file may grow so as to end with its partition.
const overrun = 16

// splitDue reports whether a run's file is to end before the partition's next row.
func (o *output) splitDue(r *run) bool {
	if !o.cut.SplitPartitions || !r.inside || o.err != nil {
		return false
	}
	if o.splitEvery > 0 {
		return r.writes >= o.splitEvery
	}
	return o.cut.Bytes > 0 && r.writer.Size()-o.cut.Bytes >= o.cut.Bytes/overrun
}

// splitBefore ends a run's file before r if that is due. It reports whether anything of r is left to write.
func (o *output) splitBefore(to *run, r *row.Row) bool {
	if to.continues(r) || !o.splitDue(to) {
		return true
	}
	if r.Before.Kind != row.None {
		// The range deletion ends at this key in the old file, and r's After starts it again in the new.
		to.writer.AddRow(&row.Row{Key: r.Key, Before: r.Before})
		r.Before = row.Stamp{}
	}
	o.endFile(to)
	return !r.Empty()
}

// continues takes note of the run's next row, and reports whether it is a further piece of the last.
func (r *run) continues(next *row.Row) bool {
	same := next.IsPiece && r.inPieces && bytes.Equal(next.Key, r.pieceKey)
	r.inPieces = next.IsPiece
	if next.IsPiece {
		r.pieceKey = append(r.pieceKey[:0], next.Key...)
	}
	return same
}
