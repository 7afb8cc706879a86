package merge

import "github.com/ebbdb/ebb/internal/data/row"

// input is one source's place in a merge of rows.
type input struct {
	rows   row.Rows
	key    []byte    // the one it stands at, or until it is opened the first that it can have
	row    *row.Row  // at key; nil until it is opened, and in a block until it is needed
	open   row.Stamp // its range deletion on the way to key
	newest int64     // it has no greater timestamp
	lazy   bool      // it is not yet opened
	skips  bool      // it is to be opened at key

	block *row.Block // the rows that it has read ahead, if any
	at    int        // the place of key among them

	unpacked row.Unpacked
	single   row.BlockRow
	sought   []byte // a copy of the key that it last sought
}

// next returns the row after the one that the input stands at.
func (in *input) next() *row.Row {
	if in.block != nil {
		in.at++
		if in.at < in.block.Len {
			return in.single.Load(in.block, in.at)
		}
		in.block = nil
	}
	return in.rows.Next()
}

// standAt moves the input to a row of its block.
func (in *input) standAt(at int) {
	in.at = at
	in.key = in.block.Keys.At(at, &in.unpacked)
	in.row = nil
}

// current returns the row that an open input stands at.
func (in *input) current() *row.Row {
	if in.row == nil {
		in.row = in.single.Load(in.block, in.at)
	}
	return in.row
}
