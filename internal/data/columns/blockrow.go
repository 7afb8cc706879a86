package columns

import (
	"slices"

	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// blockRow is a Row's place in a block. Stepping to the next row is an increment, and a column's
// value is read straight from its vector. The row is put together only if something else is asked.
type blockRow struct {
	block      *row.Block
	partitions *row.PartitionBlock // nil unless the block has many
	blockTable *catalog.Table      // nil outside a block
	index, end int
	words      [][]int64 // by the position of a column whose values are numbers
	vectors    []*row.Vector
	bufs       []row.Unpacked

	keyWords                    []int64
	takenBefore                 int
	keyed                       int // the index at which the Row's keys are
	loaded                      int // the index at which its other fields are
	partitionBuf, clusteringBuf row.Unpacked
	single                      row.BlockRow
}

// Word returns a column's value as a number, if the block has it so.
func (r *Row) Word(h *Handle) (int64, bool) {
	if r == nil || h == nil {
		return 0, false
	}
	f := h.bound.Load()
	if f == nil || f.Table != r.blockTable {
		return 0, false
	}
	if words := r.words[f.Position]; uint(r.index) < uint(len(words)) {
		return words[r.index], true
	}
	return 0, false
}

// EnterBlock makes r the first row of b, after which taken rows of the partition will have been given.
// If b has many partitions they are given too, and taken means nothing.
func (r *Row) EnterBlock(b *row.Block, partitions *row.PartitionBlock, taken int) {
	t := r.table
	r.block = b
	r.partitions = partitions
	r.blockTable = t
	r.index = 0
	r.end = b.Len
	r.takenBefore = taken - b.Len
	r.keyed, r.loaded = -1, -1
	r.words = row.Resize(r.words, len(t.Fields))
	r.vectors = row.Resize(r.vectors, len(t.Fields))
	r.bufs = row.Resize(r.bufs, len(t.Fields))
	columns := b.Columns
	// Outside the key, columns are in the order of their ids, as a block's are.
	for i := range t.Fields {
		f := &t.Fields[i]
		r.words[i] = nil
		r.vectors[i] = nil
		if f.Role != schema.Regular {
			continue
		}
		for len(columns) > 0 && columns[0].Column < f.ID {
			columns = columns[1:]
		}
		if len(columns) > 0 && columns[0].Column == f.ID {
			r.vectors[i] = &columns[0]
			if columns[0].Size == f.Size && f.Size > 0 {
				r.words[i] = columns[0].Words
			}
		}
	}
	if t.ClusteringSize == 1 {
		r.decodeKeys(&t.Fields[t.PartitionSize], &b.Keys)
	}
}

// decodeKeys turns the clustering keys of a block into numbers, if they are of one integer column.
func (r *Row) decodeKeys(f *catalog.Field, keys *row.Vector) {
	if !f.Integer || keys.Size != 1+f.Size {
		return
	}
	words := row.Resize(r.keyWords, r.end)
	flip := f.OrderFlip
	shift := uint(64-8*f.Size) & 63
	for i, key := range keys.Words[:len(words)] {
		words[i] = (key<<shift ^ flip) >> shift
	}
	r.keyWords = words
	r.words[f.Position] = words
}

// Advance moves to the next row of the block, and reports whether there is one and no read has gone wrong.
func (r *Row) Advance() bool {
	r.index++
	return r.index < r.end && r.err == nil
}

// LeaveBlock forgets the block, whose memory its source is about to reuse.
func (r *Row) LeaveBlock() {
	r.block, r.partitions = nil, nil
	r.blockTable = nil
	r.end = 0
}

// loadKeys sets the row's keys from its block, if it is in one.
func (r *Row) loadKeys() {
	if r.block == nil || r.keyed == r.index {
		return
	}
	r.keyed = r.index
	r.scratch = r.scratch[:0]
	r.clustering = r.block.Keys.At(r.index, &r.clusteringBuf)
	if r.partitions != nil {
		r.key = r.partitions.Key(r.index, &r.partitionBuf)
	}
}

// load sets all of the row from its block, if it is in one.
func (r *Row) load() {
	if r.block == nil || r.loaded == r.index {
		return
	}
	r.loadKeys()
	r.loaded = r.index
	r.cells = r.single.Load(r.block, r.index).Cells
	r.taken = r.takenBefore + r.index + 1
	if b := r.partitions; b != nil {
		first, _ := slices.BinarySearch(b.Tokens[:r.index], r.key.Token)
		r.taken = r.index - first + 1
	}
}
