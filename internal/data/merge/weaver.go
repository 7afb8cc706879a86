package merge

import (
	"bytes"
	"math"
	"slices"

	"github.com/ebbdb/ebb/internal/data/row"
)

// maxLanes is the most blocks that are woven at once. Each row takes a look at all of them.
const maxLanes = 32

// weaver merges blocks that are alike into one. Their rows have the same columns and one stamp
// each, so of two versions the later wins whole. It first picks rows by their keys alone, and then
// copies the picked ones column by column.
//
// It stops at the end of any block, since that source's next key is unknown, and before two
// versions with one timestamp, which only the general rule can reconcile.
type weaver struct {
	direction
	lanes    []lane
	ranks    []uint64 // of each lane's key past the shared bytes
	shared   int      // how many bytes all the keys start with
	rival    []byte
	rivalled bool

	tied     []uint8 // the lanes that stand at the least key
	picks    []pick
	out      row.Block
	unpacked [][]row.Unpacked // for the keys and each column, if only some lanes have it as words
}

// lane is a place in a block.
type lane struct {
	block *row.Block
	at    int
	buf   row.Unpacked
}

func (l *lane) key() []byte      { return l.block.Keys.At(l.at, &l.buf) }
func (l *lane) timestamp() int64 { return l.block.Timestamps[l.at] }

// pick is a row of a lane.
type pick struct{ lane, at uint8 }

func (w *weaver) reset(d direction) {
	w.direction = d
	w.lanes = w.lanes[:0]
	w.rivalled = false
}

// accepts reports whether b, which may be nil, can be woven with the blocks so far.
func (w *weaver) accepts(b *row.Block) bool {
	if b == nil || len(w.lanes) == 0 {
		return b != nil
	}
	first := w.lanes[0].block
	if len(w.lanes) == maxLanes || b.Marker != first.Marker || b.TTL != first.TTL || len(b.Columns) != len(first.Columns) {
		return false
	}
	for i := range b.Columns {
		if b.Columns[i].Column != first.Columns[i].Column {
			return false
		}
	}
	return true
}

// add adds a block from a row on, whose key does not come before that of the first lane.
func (w *weaver) add(b *row.Block, at int) { w.lanes = append(w.lanes, lane{block: b, at: at}) }

// stopAt sets the next key of any other source.
func (w *weaver) stopAt(rival []byte) { w.rival, w.rivalled = rival, true }

// weave returns up to limit merged rows, or nil if there are none, and moves the lanes past them.
func (w *weaver) weave(limit int) *row.Block {
	w.pickRows(limit)
	if len(w.picks) == 0 {
		return nil
	}
	w.copyRows()
	return &w.out
}

func (w *weaver) pickRows(limit int) {
	w.picks = w.picks[:0]
	rival := w.rankKeys()
	for len(w.picks) < limit {
		i, least, tie := leastOf(w.ranks)
		if least > rival {
			return
		}
		if tie || least == rival {
			if !w.pickAmong(least, least == rival) {
				return
			}
			continue
		}
		w.picks = append(w.picks, pick{uint8(i), uint8(w.lanes[i].at)})
		if !w.advance(i) {
			return
		}
	}
}

// rankKeys ranks the lanes, and returns the rank of the rival. All keys lie between the first
// lane's and the last of some block, so what those have in common need not be compared.
func (w *weaver) rankKeys() (rival uint64) {
	var buf row.Unpacked
	common := w.lanes[0].key()
	for i := range w.lanes {
		b := w.lanes[i].block
		common = commonPrefix(common, b.Keys.At(b.Len-1, &buf))
	}
	w.shared = len(common)
	w.ranks = w.ranks[:0]
	for i := range w.lanes {
		w.ranks = append(w.ranks, w.rank(w.lanes[i].key()[w.shared:]))
	}
	if !w.rivalled || !bytes.HasPrefix(w.rival, common) {
		return math.MaxUint64
	}
	return w.rank(w.rival[w.shared:])
}

func commonPrefix(a, b []byte) []byte {
	if bytes.HasPrefix(b, a) {
		return a
	}
	n := 0
	for n < len(b) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

// leastOf returns the least rank, its place, and whether there is another like it.
// It is written to compile without branches, which random keys would defeat.
func leastOf(ranks []uint64) (place int, least uint64, tie bool) {
	least = ranks[0]
	second := uint64(math.MaxUint64)
	for i := 1; i < len(ranks); i++ {
		rank := ranks[i]
		second = min(second, max(least, rank))
		if rank < least {
			place = i
		}
		least = min(least, rank)
	}
	return place, least, least == second
}

// advance moves lane i on, and reports whether it has another row.
func (w *weaver) advance(i int) bool {
	l := &w.lanes[i]
	l.at++
	if l.at == l.block.Len {
		return false
	}
	w.ranks[i] = w.rank(l.key()[w.shared:])
	return true
}

// pickAmong picks the next row where ranks cannot tell, and reports whether to go on.
func (w *weaver) pickAmong(rank uint64, nearRival bool) bool {
	key := w.findTied(rank)
	if nearRival && w.rivalled && w.compare(key, w.rival) >= 0 {
		return false
	}
	winner := w.tied[0]
	for _, i := range w.tied[1:] {
		if timestamp, latest := w.lanes[i].timestamp(), w.lanes[winner].timestamp(); timestamp == latest {
			return false
		} else if timestamp > latest {
			winner = i
		}
	}
	w.picks = append(w.picks, pick{winner, uint8(w.lanes[winner].at)})
	more := true
	for _, i := range w.tied {
		more = w.advance(int(i)) && more
	}
	return more
}

// findTied returns the first key among the lanes of a rank, and notes the lanes that have it.
func (w *weaver) findTied(rank uint64) (first []byte) {
	w.tied = w.tied[:0]
	for i := range w.ranks {
		if w.ranks[i] != rank {
			continue
		}
		key, order := w.lanes[i].key(), -1
		if len(w.tied) > 0 {
			order = w.compare(key, first)
		}
		if order < 0 {
			first, w.tied = key, w.tied[:0]
		}
		if order <= 0 {
			w.tied = append(w.tied, uint8(i))
		}
	}
	return first
}

func (w *weaver) copyRows() {
	out, first := &w.out, w.lanes[0].block
	out.Len, out.Marker, out.TTL = len(w.picks), first.Marker, first.TTL
	out.Timestamps = row.Resize(out.Timestamps, out.Len)
	out.Nows = row.Resize(out.Nows, out.Len)
	for i, p := range w.picks {
		from := w.lanes[p.lane].block
		out.Timestamps[i] = from.Timestamps[p.at]
		out.Nows[i] = from.Nows[p.at]
	}
	out.Columns = row.Resize(out.Columns, len(first.Columns))
	w.unpacked = row.Resize(w.unpacked, 1+len(out.Columns))
	var from [maxLanes]*row.Vector
	for i := range w.lanes {
		from[i] = &w.lanes[i].block.Keys
	}
	w.copyVector(&out.Keys, from[:len(w.lanes)], &w.unpacked[0])
	for c := range out.Columns {
		for i := range w.lanes {
			from[i] = &w.lanes[i].block.Columns[c]
		}
		w.copyVector(&out.Columns[c], from[:len(w.lanes)], &w.unpacked[1+c])
	}
}

// copyVector sets v to the picked values of one vector from each lane.
func (w *weaver) copyVector(v *row.Vector, from []*row.Vector, unpacked *[]row.Unpacked) {
	v.Column, v.Shape = from[0].Column, from[0].Shape
	switch {
	case slices.ContainsFunc(from, func(f *row.Vector) bool { return f.Shape != v.Shape }):
		bufs := row.Resize(*unpacked, len(w.picks))
		values := row.Resize(v.Bytes, len(w.picks))
		for i, p := range w.picks {
			values[i] = from[p.lane].At(int(p.at), &bufs[i])
		}
		v.Shape, v.Bytes, *unpacked = row.Shape{}, values, bufs
	case v.Size > 0:
		words := row.Resize(v.Words, len(w.picks))
		for i, p := range w.picks {
			words[i] = from[p.lane].Words[p.at]
		}
		v.Words = words
	default:
		values := row.Resize(v.Bytes, len(w.picks))
		for i, p := range w.picks {
			values[i] = from[p.lane].Bytes[p.at]
		}
		v.Bytes = values
	}
}
