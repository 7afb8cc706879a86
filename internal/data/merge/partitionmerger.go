package merge

import (
	"bytes"

	"github.com/ebbdb/ebb/internal/data/row"
)

// partitionMerger is a blockMerger for blocks of tiny partitions, which it ranks by token. It takes
// each partition whole or not at all.
type partitionMerger struct {
	picker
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

func (m *partitionMerger) reset() {
	m.lanes, m.ranks, m.blocks = m.lanes[:0], m.ranks[:0], m.blocks[:0]
}

func (m *partitionMerger) add(b *row.PartitionBlock, at int) {
	m.lanes = append(m.lanes, lane{block: &b.Block, at: at})
	m.ranks = append(m.ranks, rankOf(b.Tokens[at]))
	m.blocks = append(m.blocks, b)
}

// merge returns up to limit merged rows whose tokens are less than stop, or nil if there are none.
// It moves the lanes past them.
func (m *partitionMerger) merge(limit int, stop int64) *row.PartitionBlock {
	m.picks = m.picks[:0]
	for more := true; more; {
		switch i, least, tie := leastOf(m.ranks); {
		case least >= rankOf(stop):
			more = false
		case tie:
			more = m.pickShared(least, limit)
		default:
			more = m.pickPartition(i, limit)
		}
	}
	if len(m.picks) == 0 {
		return nil
	}
	m.copyRows(&m.out.Block)
	m.copyPartitions()
	return &m.out
}

// pickPartition picks the next partition of lane i, and reports whether to go on.
func (m *partitionMerger) pickPartition(i, limit int) bool {
	at := m.lanes[i].at
	end := m.blocks[i].End(at)
	if len(m.picks)+end-at > limit {
		return false
	}
	for ; at < end; at++ {
		m.picks = append(m.picks, pick{uint8(i), uint8(at)})
	}
	return m.moveTo(i, end)
}

// moveTo moves lane i to a row, and reports whether it has that.
func (m *partitionMerger) moveTo(i, at int) bool {
	m.lanes[i].at = at
	if at == m.blocks[i].Len {
		return false
	}
	m.ranks[i] = rankOf(m.blocks[i].Tokens[at])
	return true
}

// pickShared picks the partition of a token that several lanes have, and reports whether to go on.
func (m *partitionMerger) pickShared(rank uint64, limit int) bool {
	before := len(m.picks)
	if !m.findShares(rank) || !m.mergeShares() || len(m.picks) > limit {
		m.picks = m.picks[:before]
		return false
	}
	more := true
	for _, s := range m.shares {
		more = m.moveTo(int(s.lane), s.end) && more
	}
	return more
}

// findShares notes the lanes of a rank, and reports whether they have the same partition.
func (m *partitionMerger) findShares(rank uint64) bool {
	m.shares = m.shares[:0]
	var first []byte
	for i, b := range m.blocks {
		if m.ranks[i] != rank {
			continue
		}
		l := &m.lanes[i]
		key := b.Partitions.At(l.at, &l.buf)
		if len(m.shares) == 0 {
			first = key
		} else if !bytes.Equal(key, first) {
			return false
		}
		m.shares = append(m.shares, share{lane: uint8(i), at: l.at, end: b.End(l.at)})
	}
	return true
}

// mergeShares picks the rows of the shares, and reports whether timestamps decided among all versions.
func (m *partitionMerger) mergeShares() bool {
	for {
		var winner *share
		var first []byte
		for i := range m.shares {
			s := &m.shares[i]
			if s.at == s.end {
				continue
			}
			l := &m.lanes[s.lane]
			key, order := l.block.Keys.At(s.at, &l.buf), -1
			if winner != nil {
				order = bytes.Compare(key, first)
			}
			switch {
			case order < 0:
				winner, first = s, key
			case order > 0:
			case m.timestampOf(s) == m.timestampOf(winner):
				return false
			case m.timestampOf(s) < m.timestampOf(winner):
				s.at++
			default:
				winner.at++
				winner, first = s, key
			}
		}
		if winner == nil {
			return true
		}
		m.picks = append(m.picks, pick{winner.lane, uint8(winner.at)})
		winner.at++
	}
}

func (m *partitionMerger) timestampOf(s *share) int64 { return m.blocks[s.lane].Timestamps[s.at] }

func (m *partitionMerger) copyPartitions() {
	m.out.Tokens = row.Resize(m.out.Tokens, len(m.picks))
	for i, p := range m.picks {
		m.out.Tokens[i] = m.blocks[p.lane].Tokens[p.at]
	}
	var from [maxLanes]*row.Vector
	for i, b := range m.blocks {
		from[i] = &b.Partitions
	}
	m.copyVector(&m.out.Partitions, from[:len(m.blocks)], &m.keys)
}
