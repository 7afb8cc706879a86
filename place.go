package ebb

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/ebbdb/ebb/internal/base/wire"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/work/read"
	"github.com/ebbdb/ebb/schema"
)

// place is where a query starts.
type place struct {
	table      uint32
	taken      int    // the rows of the partition that came before; if 0, clustering is included
	partition  []byte // may be empty in a query of one partition
	clustering []byte // a whole key or a prefix; empty for all the partition
}

const placeVersion = 1

func (p *place) encode() []byte {
	b := binary.AppendUvarint([]byte{placeVersion}, uint64(p.table))
	b = binary.AppendUvarint(b, uint64(min(p.taken, math.MaxInt32)))
	return wire.AppendBytes(wire.AppendBytes(b, p.partition), p.clustering)
}

func parsePlace(b []byte) (*place, error) {
	r := wire.NewReader(b)
	version := r.Byte()
	p := &place{table: uint32(r.Count(math.MaxInt32)), taken: r.Count(math.MaxInt32), partition: r.Bytes(), clustering: r.Bytes()}
	if r.Failed() || r.Len() > 0 || version != placeVersion || p.taken == 0 || len(p.partition) == 0 {
		return nil, invalid("the position to resume from is malformed")
	}
	return p, nil
}

// narrow makes q, a query of the given table, start at p.
func (p *place) narrow(q *read.Query, table uint32) error {
	if p.table != table || !q.Scan && len(p.partition) > 0 && !bytes.Equal(p.partition, q.Key.Bytes) {
		return invalid("the position to start from is in another table or partition")
	}
	if q.Scan {
		key := row.Key{Token: schema.Token(p.partition), Bytes: p.partition}
		if key.Compare(q.Key) < 0 {
			return nil
		}
		q.Key = key
	}
	q.Taken, q.Point = p.taken, false
	s, bound := &q.FirstSlice, p.clustering
	if s.Reverse == (p.taken == 0) {
		bound = append(slices.Clip(bound), row.Past)
	}
	if s.Reverse && bytes.Compare(bound, s.End) < 0 {
		s.End = bound
	} else if !s.Reverse && bytes.Compare(bound, s.Start) > 0 {
		s.Start = bound
	}
	return nil
}
