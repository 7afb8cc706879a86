package columns

import (
	"slices"
	"sync"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
)

// Selection is the rows that the values of a query select: a partition key, unless it is a scan, and
// the two ends of a range of clustering keys. Short keys need no allocation.
type Selection struct {
	long                  []byte
	partition, start, end uint32 // where each ends
	short                 [66]byte

	Point    bool // it names one row
	Narrowed bool // it restricts the clustering columns
}

var keyEncoders = sync.Pool{New: func() any { return new(keyEncoder) }}

// Set sets s to what the values select in one partition of t, or with scan, in each.
func (s *Selection) Set(t *catalog.Table, values []Value, scan bool) error {
	e := keyEncoders.Get().(*keyEncoder)
	err := s.encode(e, t, values, scan)
	keyEncoders.Put(e)
	return err
}

func (s *Selection) encode(e *keyEncoder, t *catalog.Table, values []Value, scan bool) error {
	if err := e.encodeKey(t, values); err != nil {
		return err
	}
	if scan && len(e.partition) > 0 {
		return fault.Invalid("a scan takes no partition key: use Partition, or Seek to start at one")
	}
	if !scan && len(e.partition) == 0 {
		return e.encodePartition(values) // which says what is missing
	}
	if err := e.slice(values); err != nil {
		return err
	}
	s.store(e.partition, e.start, e.end)
	s.Point = e.whole() && !scan
	s.Narrowed = e.prefix > 0 || e.bounded()
	return nil
}

func (s *Selection) store(partition, start, end []byte) {
	s.partition = uint32(len(partition))
	s.start = s.partition + uint32(len(start))
	s.end = s.start + uint32(len(end))
	if int(s.end) > len(s.short) {
		s.long = slices.Concat(partition, start, end)
		return
	}
	copy(s.short[:], partition)
	copy(s.short[s.partition:], start)
	copy(s.short[s.start:], end)
}

// Keys copies the keys to the start of buf, and returns them.
func (s *Selection) Keys(buf *[]byte) (partition []byte, slice row.Slice) {
	if s.long != nil {
		*buf = append((*buf)[:0], s.long...)
	} else {
		*buf = append((*buf)[:0], s.short[:s.end]...)
	}
	b := *buf
	return b[:s.partition], row.Slice{Start: b[s.partition:s.start], End: b[s.start:]}
}

// Partition returns a copy of the partition key.
func (s *Selection) Partition() []byte {
	partition, _ := s.Keys(new([]byte))
	return partition
}
