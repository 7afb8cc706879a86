package sstable_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/sstable"
	"github.com/ebbdb/ebb/vfs"
)

var (
	p, c, v = ebb.Int("p"), ebb.Int("c"), ebb.Text("v")
	shared  = ebb.Text("shared")
	numbers = ebb.Set("numbers", ebb.Int)
	start   = time.Unix(2e9, 0)
)

// engineFile opens the one file that the engine flushes after some writes.
func engineFile(t *testing.T, writes ...func(*ebb.Batch, *ebb.Table)) *sstable.Reader {
	mem := vfs.NewMem()
	db, err := ebb.Open("db", ebb.WithFS(mem), ebb.WithClock(func() time.Time { return start }))
	must(t, err)
	table, err := db.EnsureTable(t.Context(), "ks.t", ebb.PartitionBy(p), ebb.ClusterBy(c), ebb.Columns(v, numbers), ebb.Statics(shared),
		ebb.Configure(func(o *schema.Options) { o.Compression.ChunkKB = 1 }))
	must(t, err)
	for _, write := range writes {
		b := db.NewBatch()
		write(b, table)
		must(t, b.Commit(t.Context()))
	}
	must(t, db.Close())
	return open(t, filepath.Join("db", "tables", "00000001.sst"), &sstable.Options{FS: mem})
}

func serialized(n int32) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

func ordered(n int32) []byte {
	return (&schema.Type{Kind: schema.Int}).AppendOrdered(nil, serialized(n), false)
}

func TestEveryKindOfTheEnginesEntriesIsRead(t *testing.T) {
	one := p.Is(1)
	r := engineFile(t,
		func(b *ebb.Batch, table *ebb.Table) { b.Delete(table, one) },
		func(b *ebb.Batch, table *ebb.Table) {
			b.Insert(table, one, c.Is(1), v.Is("brief"), shared.Is("static")).TTL(time.Hour)
			b.Update(table, one, c.Is(2), v.Null(), numbers.Is([]int32{7}))
			b.Delete(table, one, c.Is(3))
			b.Delete(table, one, c.AtLeast(10), c.Below(20))
		})
	table := r.Stats().Table
	then := start.UnixMicro() + 1
	expiry := start.Add(time.Hour)
	want := []sstable.Entry{
		{Static: true, Deleted: true, Timestamp: then - 1, Expiry: start},
		{Static: true, Column: table.Column("shared").ID, Value: []byte("static"), Timestamp: then, TTL: time.Hour, Expiry: expiry},
		{Key: ordered(1), Timestamp: then, TTL: time.Hour, Expiry: expiry},
		{Key: ordered(1), Column: table.Column("v").ID, Value: []byte("brief"), Timestamp: then, TTL: time.Hour, Expiry: expiry},
		{Key: ordered(2), Column: table.Column("v").ID, Deleted: true, Timestamp: then, Expiry: start},
		{Key: ordered(2), Column: table.Column("numbers").ID, Path: ordered(7), Timestamp: then},
		{Key: ordered(3), Deleted: true, Timestamp: then, Expiry: start},
		{Key: ordered(10), RangeStart: true, Deleted: true, Timestamp: then, Expiry: start},
		{Key: ordered(20), RangeEnd: true, Deleted: true, Timestamp: then, Expiry: start},
	}
	for i := range want {
		want[i].Partition = serialized(1)
	}
	// The set's own deletion, just before its element was written, is hidden by the partition's.
	wantEntries(t, r, sstable.Range{}, want)
	wantEntries(t, r, sstable.Range{Partition: serialized(1)}, want)
	wantEntries(t, r, sstable.Range{Partition: serialized(2)}, nil)

	_, _, err := r.Get(ordered(1))
	wantError(t, err, sstable.ErrInvalid)
	_, err = scan(t.Context(), r, sstable.Range{Reverse: true})
	wantError(t, err, sstable.ErrInvalid)
}

// within returns what a range selects of one partition's entries.
func within(all []sstable.Entry, keys sstable.Range) (selected []sstable.Entry) {
	clip := func(key []byte) []byte {
		if keys.End != nil && bytes.Compare(key, keys.End) > 0 {
			key = keys.End
		}
		if bytes.Compare(key, keys.Start) < 0 {
			return keys.Start
		}
		return key
	}
	for i, e := range all {
		keep := e.Static || bytes.Compare(e.Key, keys.Start) >= 0 && (keys.End == nil || bytes.Compare(e.Key, keys.End) < 0)
		if e.RangeStart || e.RangeEnd {
			from, to := i, i
			for !all[from].RangeStart {
				from--
			}
			for !all[to].RangeEnd {
				to++
			}
			keep = bytes.Compare(clip(all[from].Key), clip(all[to].Key)) < 0
			e.Key = clip(e.Key)
		}
		if keep {
			selected = append(selected, e)
		}
	}
	return selected
}

func TestARangeOfAPartitionCutsItsRangeDeletionsShort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var writes []func(*ebb.Batch, *ebb.Table)
	for range 300 {
		writes = append(writes, func(b *ebb.Batch, table *ebb.Table) {
			partition, n := p.Is(random.Int32N(4)), random.Int32N(100)
			if random.IntN(8) == 0 {
				b.Delete(table, partition, c.AtLeast(n), c.Below(n+1+random.Int32N(15)))
			} else {
				b.Insert(table, partition, c.Is(n), v.Is(strings.Repeat("v", 200)), shared.Is("static"))
			}
		})
	}
	r := engineFile(t, writes...)
	all, err := scan(t.Context(), r, sstable.Range{})
	must(t, err)
	for range 300 {
		keys := sstable.Range{Start: ordered(random.Int32N(120) - 5)}
		if random.IntN(4) > 0 {
			keys.End = ordered(random.Int32N(120) - 5)
		}
		want := within(all, keys)
		wantEntries(t, r, keys, want)
		keys.Partition = serialized(random.Int32N(5))
		wantEntries(t, r, keys, slices.DeleteFunc(want, func(e sstable.Entry) bool { return !bytes.Equal(e.Partition, keys.Partition) }))
	}
}

func TestARowThatSpansManyChunksIsReadInOrder(t *testing.T) {
	const size = 150_000
	r := engineFile(t, func(b *ebb.Batch, table *ebb.Table) {
		set := make([]int32, size)
		for i := range set {
			set[i] = int32(i)
		}
		b.Insert(table, p.Is(1), c.Is(1), numbers.Is(set))
		b.Insert(table, p.Is(1), c.Is(2))
	})
	all, err := scan(t.Context(), r, sstable.Range{})
	// The elements follow the row's marker and the deletion of the old set.
	if err != nil || len(all) != 2+size+1 {
		t.Fatal(len(all), err)
	}
	for i, e := range all[2 : 2+size] {
		if !bytes.Equal(e.Path, ordered(int32(i))) {
			t.Fatalf("element %d is %v", i, e)
		}
	}
	wantEntries(t, r, sstable.Range{Partition: serialized(1), Start: ordered(2)}, all[2+size:])
}

func fixtureCodec(options map[string]string) (compression.Codec, error) {
	return compression.New(options["like"], nil, nil)
}

func TestTheReleasedEnginesFilesAreReadInFull(t *testing.T) {
	paths, err := filepath.Glob("../internal/testkit/compat/testdata/format-1/db/tables/*.sst")
	must(t, err)
	kinds := map[string]bool{}
	for _, path := range paths {
		opts := &sstable.Options{Codecs: map[string]compression.Factory{"OwnCompressor": fixtureCodec}}
		r := open(t, path, opts)
		must(t, r.Verify(t.Context()))
		all, err := scan(t.Context(), r, sstable.Range{})
		must(t, err)
		stats := r.Stats()
		partitions := map[string][]sstable.Entry{}
		for _, e := range all {
			partitions[string(e.Partition)] = append(partitions[string(e.Partition)], e)
			kinds[fmt.Sprint(e.Static, e.RangeStart, e.RangeEnd, e.Column != 0, e.Path != nil, e.Deleted, e.TTL != 0)] = true
			if e.RangeEnd {
				continue
			}
			stats.Entries--
			if e.Deleted {
				stats.Deletions--
			} else if e.TTL != 0 {
				stats.Expiring--
			}
		}
		if stats.Entries|stats.Deletions|stats.Expiring != 0 || stats.Partitions != int64(len(partitions)) || stats.Table == nil {
			t.Errorf("%s: a scan of %d partitions leaves these over: %+v", path, len(partitions), stats)
		}
		for key, want := range partitions {
			wantEntries(t, r, sstable.Range{Partition: []byte(key)}, want)
		}
		opts.SkipDamage = func(_, _ *sstable.Entry, cause error) { t.Error(cause) }
		wantEntries(t, open(t, path, opts), sstable.Range{}, all)
	}
	if len(kinds) < 12 {
		t.Errorf("the files have only these kinds of entry: %v", kinds)
	}
}
