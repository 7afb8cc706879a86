package merge

import (
	"bytes"
	"math"

	"github.com/ebbdb/ebb/internal/data/row"
)

// weaver merges blocks of one partition.
//
// It stops at the end of any block, since that source's next key is unknown, and before two
// versions with one timestamp, which only the general rule can reconcile.
type weaver struct {
	loom
	direction
	shared   int // how many bytes all the keys start with, which their ranks leave out
	rival    []byte
	rivalled bool
	tied     []uint8 // the lanes that stand at the least key
	out      row.Block
}

func (w *weaver) reset(d direction) {
	w.direction = d
	w.lanes = w.lanes[:0]
	w.rivalled = false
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
	w.copyRows(&w.out)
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
