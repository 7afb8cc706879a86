package ebb_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

var (
	colShelf, colGroup, colArticle = ebb.Int("shelf"), ebb.Int("grp"), ebb.Blob("item")
	colLabel, colPrice, colSizes   = ebb.Text("label"), ebb.Int("price"), ebb.Set("sizes", ebb.Int)
)

const shelfCount, groupsPerShelf, itemsPerGroup = 2, 6, 25

// shelves is a table with long stretches of dead rows and of plain ones. Reads of one row use no
// dead runs and no blocks, so they say what a slice must give.
type shelves struct {
	*memDB
	random *rand.Rand
	handle *ebb.Table
}

func newShelves(t *testing.T, seed uint64) *shelves {
	s := &shelves{memDB: openMemDB(t), random: rand.New(rand.NewPCG(seed, 2))}
	cachedRows := []int{0, 10, schema.AllRows}[seed%3]
	s.handle = s.create("t", ebb.PartitionBy(colShelf), ebb.ClusterBy(colGroup.Desc(), colArticle),
		ebb.Statics(colLabel), ebb.Columns(colPrice, colSizes), ebb.Grace(24*time.Hour), smallChunks("LZ4Compressor"), uncompacted,
		ebb.Configure(func(o *schema.Options) { o.Caching.RowsPerPartition = cachedRows }))
	return s
}

// keyAt returns the key of a shelf's row at a place in the stored order. Some items hold zeros.
func keyAt(shelf, place int) []ebb.Value {
	item := place % itemsPerGroup
	return []ebb.Value{
		colShelf.Is(int32(shelf)), colGroup.Is(int32(-place / itemsPerGroup)),
		colArticle.Is(append([]byte{byte(item / 3)}, make([]byte, item%3)...)),
	}
}

// change writes a stretch of rows in one way, at a timestamp that may be old.
func (s *shelves) change(round int) {
	shelf, first := s.random.IntN(shelfCount), s.random.IntN(groupsPerShelf*itemsPerGroup)
	count, step := []int{1, 30, 150}[s.random.IntN(3)], 1+s.random.IntN(2)
	kind, timestamp := s.random.IntN(12), int64(10+round-s.random.IntN(4))
	s.write(func(b *ebb.Batch) {
		for i := 0; i < count; i += step {
			key, price := keyAt(shelf, (first+i)%(groupsPerShelf*itemsPerGroup)), colPrice.Is(s.random.Int32N(100))
			switch kind {
			case 0, 1, 2:
				b.Insert(s.handle, append(key, price)...).Timestamp(timestamp)
			case 3:
				b.Insert(s.handle, append(key, price)...).Timestamp(timestamp).TTL(5 * time.Second)
			case 4:
				b.Update(s.handle, append(key, price)...).Timestamp(timestamp)
			case 5:
				b.Update(s.handle, append(key, colSizes.Add(1))...).Timestamp(timestamp)
			case 6:
				b.Delete(s.handle, key[:2]...).Timestamp(timestamp)
			case 7:
				b.Delete(s.handle, key[0], key[1], colArticle.Above([]byte{byte(first % 8)})).Timestamp(timestamp)
			default:
				b.Delete(s.handle, key...).Timestamp(timestamp)
			}
		}
		if round%40 == 39 {
			b.Update(s.handle, colShelf.Is(0), colLabel.Is("label"))
		}
	})
}

func showItem(r *ebb.Row) string {
	timestamp, _ := colPrice.WriteTime(r)
	return fmt.Sprintf("%d %x %x %d %v", colGroup.Get(r), colArticle.Bytes(r), colPrice.Bytes(r), timestamp, colSizes.Get(r))
}

func (s *shelves) check(at *ebb.Snapshot) {
	shelf, group := s.random.IntN(shelfCount), s.random.IntN(groupsPerShelf)
	var want []string
	for place := range (group + 1) * itemsPerGroup {
		want = append(want, readRows(s.memDB, s.handle.Partition(keyAt(shelf, place)...).At(at), showItem)...)
	}
	groups, token := colGroup.AtLeast(int32(-group)), schema.Token([]byte{0, 0, 0, byte(shelf)})
	for _, q := range []ebb.Query{s.handle.Partition(colShelf.Is(int32(shelf)), groups), s.handle.Scan(groups).Tokens(token, token)} {
		q, limit := q.At(at), 1+s.random.IntN(30)
		requireEqual(s.t, "the first rows", readRows(s.memDB, q.PerPartitionLimit(limit), showItem), want[:min(limit, len(want))])
		requireEqual(s.t, "in pages", s.inPages(q, limit), want)
		requireEqual(s.t, "in reverse", s.inPages(q.Reverse(), limit), reversed(want))
		requireEqual(s.t, "all at once", readRows(s.memDB, q, showItem), want)
	}
}

func (s *shelves) inPages(q ebb.Query, size int) (rows []string) {
	var position []byte
	for {
		page := readRows(s.memDB, q.Limit(size).Resume(position), func(r *ebb.Row) string {
			position = r.Position()
			return showItem(r)
		})
		if rows = slices.Concat(rows, page); len(page) < size {
			return rows
		}
	}
}

func TestSlicesAgreeWithReadsByKeyAsRowsDieAndReturn(t *testing.T) {
	for seed := range uint64(scaled(3)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newShelves(t, seed)
			var earlier *ebb.Snapshot
			defer func() { earlier.Close() }()
			for round := range 80 {
				s.change(round)
				switch s.random.IntN(40) {
				case 0:
					s.must(s.handle.Compact(t.Context()))
				case 1:
					s.must(s.handle.Truncate(t.Context()))
				case 2:
					s.pass(-3 * time.Second)
				case 3, 4, 5, 6:
					s.pass(3 * time.Second)
				case 7, 8, 9:
					earlier.Close()
					earlier = s.snapshot()
				}
				if s.random.IntN(3) == 0 {
					s.must(s.handle.Flush(t.Context()))
				}
				s.check(nil)
				s.check(earlier)
			}
		})
	}
}

func (s *shelves) snapshot() *ebb.Snapshot {
	snapshot, err := s.Snapshot()
	s.must(err)
	return snapshot
}
