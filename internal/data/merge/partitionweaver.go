package merge

import (
	"bytes"

	"github.com/ebbdb/ebb/internal/data/row"
)

// partitionWeaver is a weaver for blocks of tiny partitions, which it ranks by token. It takes
// each partition whole or not at all.
type partitionWeaver struct {
	loom
	blocks []*row.PartitionBlock // of each lane
	shares []share
	out    row.PartitionBlock
	keys   []row.Unpacked
}

// share is a lane's rows of a partition that several have.
type share struct {
	lane    uint8
	at, end int
}

func rankOf(token int64) uint64 { return uint64(token) ^ 1<<63 }

func (w *partitionWeaver) reset() {
	w.lanes, w.ranks, w.blocks = w.lanes[:0], w.ranks[:0], w.blocks[:0]
}

func (w *partitionWeaver) add(b *row.PartitionBlock, at int) {
	w.lanes = append(w.lanes, lane{block: &b.Block, at: at})
	w.ranks = append(w.ranks, rankOf(b.Tokens[at]))
	w.blocks = append(w.blocks, b)
}

// weave returns up to limit merged rows whose tokens are less than stop, or nil if there are none.
// It moves the lanes past them.
func (w *partitionWeaver) weave(limit int, stop int64) *row.PartitionBlock {
	w.picks = w.picks[:0]
	for more := true; more; {
		switch i, least, tie := leastOf(w.ranks); {
		case least >= rankOf(stop):
			more = false
		case tie:
			more = w.pickShared(least, limit)
		default:
			more = w.pickPartition(i, limit)
		}
	}
	if len(w.picks) == 0 {
		return nil
	}
	w.copyRows(&w.out.Block)
	w.copyPartitions()
	return &w.out
}

// pickPartition picks the next partition of lane i, and reports whether to go on.
func (w *partitionWeaver) pickPartition(i, limit int) bool {
	at := w.lanes[i].at
	end := w.blocks[i].End(at)
	if len(w.picks)+end-at > limit {
		return false
	}
	for ; at < end; at++ {
		w.picks = append(w.picks, pick{uint8(i), uint8(at)})
	}
	return w.moveTo(i, end)
}

// moveTo moves lane i to a row, and reports whether it has that.
func (w *partitionWeaver) moveTo(i, at int) bool {
	w.lanes[i].at = at
	if at == w.blocks[i].Len {
		return false
	}
	w.ranks[i] = rankOf(w.blocks[i].Tokens[at])
	return true
}

// pickShared picks the partition of a token that several lanes have, and reports whether to go on.
func (w *partitionWeaver) pickShared(rank uint64, limit int) bool {
	before := len(w.picks)
	if !w.findShares(rank) || !w.mergeShares() || len(w.picks) > limit {
		w.picks = w.picks[:before]
		return false
	}
	more := true
	for _, s := range w.shares {
		more = w.moveTo(int(s.lane), s.end) && more
	}
	return more
}

// findShares notes the lanes of a rank, and reports whether they have the same partition.
func (w *partitionWeaver) findShares(rank uint64) bool {
	w.shares = w.shares[:0]
	var first []byte
	for i, b := range w.blocks {
		if w.ranks[i] != rank {
			continue
		}
		l := &w.lanes[i]
		key := b.Partitions.At(l.at, &l.buf)
		if len(w.shares) == 0 {
			first = key
		} else if !bytes.Equal(key, first) {
			return false
		}
		w.shares = append(w.shares, share{lane: uint8(i), at: l.at, end: b.End(l.at)})
	}
	return true
}

// mergeShares picks the rows of the shares, and reports whether timestamps decided among all versions.
func (w *partitionWeaver) mergeShares() bool {
	for {
		var winner *share
		var first []byte
		for i := range w.shares {
			s := &w.shares[i]
			if s.at == s.end {
				continue
			}
			l := &w.lanes[s.lane]
			key, order := l.block.Keys.At(s.at, &l.buf), -1
			if winner != nil {
				order = bytes.Compare(key, first)
			}
			switch {
			case order < 0:
				winner, first = s, key
			case order > 0:
			case w.timestampOf(s) == w.timestampOf(winner):
				return false
			case w.timestampOf(s) < w.timestampOf(winner):
				s.at++
			default:
				winner.at++
				winner, first = s, key
			}
		}
		if winner == nil {
			return true
		}
		w.picks = append(w.picks, pick{winner.lane, uint8(winner.at)})
		winner.at++
	}
}

func (w *partitionWeaver) timestampOf(s *share) int64 { return w.blocks[s.lane].Timestamps[s.at] }

func (w *partitionWeaver) copyPartitions() {
	w.out.Tokens = row.Resize(w.out.Tokens, len(w.picks))
	for i, p := range w.picks {
		w.out.Tokens[i] = w.blocks[p.lane].Tokens[p.at]
	}
	var from [maxLanes]*row.Vector
	for i, b := range w.blocks {
		from[i] = &b.Partitions
	}
	w.copyVector(&w.out.Partitions, from[:len(w.blocks)], &w.keys)
}
