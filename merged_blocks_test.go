package ebb_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

var colBucket, colKey, colValue = ebb.Blob("bucket"), ebb.Blob("key"), ebb.Blob("value")

type pairKey struct{ bucket, key string }

type pairVersion struct {
	value     string
	timestamp int64
	deleted   bool
}

func (v pairVersion) beats(w pairVersion) bool {
	if v.timestamp == w.timestamp && v.deleted != w.deleted {
		return v.deleted
	}
	return cmp.Or(cmp.Compare(v.timestamp, w.timestamp), cmp.Compare(v.value, w.value)) > 0
}

// pairs is a table whose rows interleave over its files and its memtable, and a model of it.
type pairs struct {
	*memDB
	random   *rand.Rand
	handle   *ebb.Table
	versions map[pairKey]pairVersion
	buckets  map[string]pairVersion // the deletions of whole ones
}

func newPairs(t *testing.T, seed uint64) *pairs {
	p := &pairs{memDB: openMemDB(t), random: rand.New(rand.NewPCG(seed, 1))}
	p.versions, p.buckets = map[pairKey]pairVersion{}, map[string]pairVersion{}
	p.handle = p.create("t", ebb.PartitionBy(colBucket), ebb.ClusterBy(colKey), ebb.Columns(colValue), smallChunks("LZ4Compressor"), uncompacted)
	return p
}

// shapes are the formats of strings that pack as words, tie in their first bytes, hold zeros or vary in length.
var shapes = []string{"%d", "%05d", "%08d", "a long prefix that all share/%04d", "%d\x00\x00", "%03d and a long tail that all share"}

// write writes some of the keys. One write in so many is a deletion, and as many tie with others.
func (p *pairs) write(keys []pairKey, timestamp int64, oddsOfTrouble int) {
	shape, odds := shapes[p.random.IntN(len(shapes))], 1+p.random.IntN(4)
	b := p.NewBatch()
	for _, k := range keys {
		if p.random.IntN(odds) > 0 {
			continue
		}
		v := pairVersion{value: fmt.Sprintf(shape, p.random.IntN(1000)), timestamp: timestamp}
		bucket, key := colBucket.Is([]byte(k.bucket)), colKey.Is([]byte(k.key))
		switch p.random.IntN(oddsOfTrouble) {
		case 0:
			v.timestamp = 50
		case 1:
			v.deleted = true
		case 2:
			if v.deleted = true; k.bucket != keys[0].bucket && v.beats(p.buckets[k.bucket]) {
				p.buckets[k.bucket] = v
				b.Delete(p.handle, bucket).Timestamp(v.timestamp)
			}
		}
		if v.deleted {
			b.Delete(p.handle, bucket, key).Timestamp(v.timestamp)
		} else {
			b.Insert(p.handle, bucket, key, colValue.Is([]byte(v.value))).Timestamp(v.timestamp)
		}
		if v.beats(p.versions[k]) {
			p.versions[k] = v
		}
	}
	p.must(b.Commit(p.t.Context()))
}

func tokenOfBucket(bucket string) int64 { return schema.Token([]byte(bucket)) }

// live returns the rows that keep accepts, in the order of a scan.
func (p *pairs) live(keep func(pairKey) bool) (rows []string) {
	keys := slices.SortedFunc(maps.Keys(p.versions), func(a, b pairKey) int {
		return cmp.Or(cmp.Compare(tokenOfBucket(a.bucket), tokenOfBucket(b.bucket)), cmp.Compare(a.key, b.key))
	})
	for _, k := range keys {
		if v := p.versions[k]; !v.deleted && v.beats(p.buckets[k.bucket]) && keep(k) {
			rows = append(rows, fmt.Sprintf("%d %q %q %q %d", tokenOfBucket(k.bucket), k.bucket, k.key, v.value, v.timestamp))
		}
	}
	return rows
}

func showPair(r *ebb.Row) string {
	token, bucket, key, value := r.Token(), colBucket.Bytes(r), colKey.Bytes(r), colValue.Bytes(r)
	timestamp, _ := colValue.WriteTime(r)
	return fmt.Sprintf("%d %q %q %q %d", token, bucket, key, value, timestamp)
}

// inPages reads a query by resuming it.
func (p *pairs) inPages(q ebb.Query) (rows []string) {
	var position []byte
	page := 20 + p.random.IntN(100)
	for more := true; more; {
		read := readRows(p.memDB, q.Limit(page).Resume(position), func(r *ebb.Row) string {
			position = r.Position()
			return showPair(r)
		})
		if len(read) > page {
			p.t.Fatalf("a page of %d has %d rows", page, len(read))
		}
		rows, more = append(rows, read...), len(read) == page
	}
	return rows
}

func (p *pairs) check(some pairKey) {
	scan, all := p.handle.Scan(), p.live(func(pairKey) bool { return true })
	requireEqual(p.t, "a scan", readRows(p.memDB, scan, showPair), all)
	requireEqual(p.t, "a scan in pages", p.inPages(scan), all)
	if !slices.EqualFunc(readRows(p.memDB, scan, (*ebb.Row).Position), readRows(p.memDB, scan.PerPartitionLimit(1e6), (*ebb.Row).Position), bytes.Equal) {
		p.t.Fatal("positions depend on how partitions are read")
	}
	last := tokenOfBucket(some.bucket)
	requireEqual(p.t, "some tokens", readRows(p.memDB, scan.Tokens(-1<<63, last), showPair),
		p.live(func(k pairKey) bool { return tokenOfBucket(k.bucket) <= last }))
	slice := p.handle.Partition(colBucket.Is([]byte(some.bucket)), colKey.AtLeast([]byte(some.key)))
	want := p.live(func(k pairKey) bool { return k.bucket == some.bucket && k.key >= some.key })
	requireEqual(p.t, "a slice", p.inPages(slice), want)
	requireEqual(p.t, "a slice in reverse", p.inPages(slice.Reverse()), reversed(want))
}

func TestInterleavedSourcesMergeWhateverTheShapesOfKeysAndPartitions(t *testing.T) {
	for seed := range uint64(scaled(48)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p := newPairs(t, seed)
			buckets := []int{1, 3, 200, 100_000}[seed%4]
			bucketShape, keyShape := shapes[p.random.IntN(len(shapes))], shapes[p.random.IntN(len(shapes))]
			keys := make([]pairKey, 600)
			for i := range keys {
				keys[i] = pairKey{fmt.Sprintf(bucketShape, p.random.IntN(buckets)), fmt.Sprintf(keyShape, i)}
			}
			oddsOfTrouble := []int{30, 300, 1e9}[seed%3]
			for range 1 + p.random.IntN(7) {
				p.must(p.handle.Flush(t.Context()))
				p.write(keys, 1+p.random.Int64N(100), oddsOfTrouble)
			}
			for _, move := range []func(context.Context) error{p.handle.Flush, p.handle.Compact, p.Verify} {
				p.check(keys[p.random.IntN(len(keys))])
				p.must(move(t.Context()))
			}
		})
	}
}
