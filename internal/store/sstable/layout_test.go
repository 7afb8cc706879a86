package sstable

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/base/wire"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

func TestIntsReadBackWhateverLineTheyFollow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	anySize := func() int64 { return int64(random.Uint64()) >> random.IntN(64) }
	for range 5000 {
		base, slope, noise := anySize(), anySize()>>random.IntN(40), random.IntN(65)
		values := make([]int64, 1+random.IntN(40))
		for i := range values {
			values[i] = base + int64(i)*slope + int64(random.Uint64()>>noise)
		}
		r := wire.NewReader(append(new(arrayEncoder).appendInts(nil, values), make([]byte, chunkPadding)...))
		var a ints
		a.parse(&r, len(values))
		backwards := a.unpack(nil, len(values)-1, -1, len(values))
		slices.Reverse(backwards)
		last := len(values) - 1
		if r.Len() != chunkPadding || !slices.Equal(a.unpack(nil, 0, 1, len(values)), values) ||
			!slices.Equal(backwards, values) || a.at(last) != values[last] {
			t.Fatalf("%v reads as %v", values, backwards)
		}
	}
}

func TestEvenlySpacedIntsTakeNoRoom(t *testing.T) {
	values := make([]int64, 1000)
	for i := range values {
		values[i] = 5000 - 3*int64(i)
	}
	stored := new(arrayEncoder).appendInts(nil, values)
	r := wire.NewReader(stored)
	var a ints
	a.parse(&r, len(values))
	if len(stored) > 4 || a.floor(len(values)) != slices.Min(values) {
		t.Errorf("they take %d bytes, and their floor is %d", len(stored), a.floor(len(values)))
	}
}

func TestIndexOfOnePartitionFindsKeysOfAnyShape(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	partition := row.Key{Token: schema.Token([]byte("p")), Bytes: []byte("p")}
	for range 300 {
		prefix := bytes.Repeat([]byte{7}, random.IntN(20))
		draw := func() []byte {
			key := slices.Clone(prefix[:max(len(prefix)-random.IntN(100)/98, 0)])
			for range random.IntN(14) {
				key = append(key, []byte{0, 0, 0, 0, 0x80, 0xFF}[random.IntN(6)])
			}
			return key
		}
		keys := make([][]byte, 1+random.IntN(pageEntries))
		for i := range keys {
			keys[i] = draw()
		}
		slices.SortFunc(keys, bytes.Compare)
		var data []byte
		for _, key := range keys {
			data = appendIndexEntry(data, indexEntry{partition: partition.Bytes, clustering: key})
		}
		x := parseIndex(data, len(keys))
		for _, key := range append([][]byte{nil, row.Everything.End, draw(), draw(), draw()}, keys...) {
			if want, _ := slices.BinarySearchFunc(keys, key, bytes.Compare); x.search(partition, key) != want {
				t.Fatalf("%x is at %d of %x, not at %d", key, want, keys, x.search(partition, key))
			}
		}
		if x.search(row.Key{Token: math.MinInt64}, keys[0]) != 0 || x.search(row.Key{Token: math.MaxInt64}, nil) != len(keys) {
			t.Fatal("other partitions are not outside the index")
		}
	}
}

func TestBuffersAreRoundedUpALittleAndKeepTheirClass(t *testing.T) {
	for size := trailerSize; size <= maxBlockSize+trailerSize; size += 1 + size/100 {
		class, rounded := classOf(size)
		again, same := classOf(rounded)
		if rounded < size || rounded > size+size/16 || again != class || same != rounded {
			t.Fatalf("%d bytes get %d in class %d, and those %d in class %d", size, rounded, class, same, again)
		}
	}
}

func TestChunksAreShortAndLargeValuesStandAlone(t *testing.T) {
	sizes := func(i int) int {
		if i%500 == 250 {
			return 20 << 10
		}
		return 100
	}
	for class, most := range map[string]int{"LZ4Compressor": 9 << 10, "": 9 << 10, "ZstdCompressor": 86 << 10} {
		for _, inBlocks := range []bool{false, true} {
			f := writeSample(t, class, 2000, sizes, inBlocks)
			var lengths []int
			f.eachChunk(func(at extent, c *chunk) {
				lengths = append(lengths, at.Length)
				if at.Length > most && c.rows > 1 {
					t.Errorf("%q, blocks %v: a chunk has %d rows in %d bytes", class, inBlocks, c.rows, at.Length)
				}
			})
			if slices.Sort(lengths); lengths[len(lengths)/2] < most*2/3 {
				t.Errorf("%q, blocks %v: the chunks are too short: %v", class, inBlocks, lengths)
			}
		}
	}
}

func TestChunksOfNumbersHaveAsManyRowsAsPackIntoTheTarget(t *testing.T) {
	f := writeSample(t, "LZ4Compressor", 1, func(int) int { return 1 }, false)
	table, err := f.Table()
	f.must(err)
	w, err := f.reader.store.NewWriter(WriterOptions{ID: 4, Table: table})
	f.must(err)
	w.StartPartition(samplePartition)
	random := rand.New(rand.NewPCG(5, 6))
	for i := range uint64(50_000) {
		cell := row.Cell{Stamp: row.Base{}.Live(), Column: 1, Value: binary.BigEndian.AppendUint64(nil, random.Uint64())}
		w.AddRow(&row.Row{Key: binary.BigEndian.AppendUint64(nil, i), Cells: []row.Cell{cell}})
	}
	_, _, err = w.Finish()
	f.must(err)
	f.Contents, err = f.reader.store.Open(4).Contents()
	f.must(err)
	if want := 50_000 * 8 / (8 << 10); len(f.chunks) < want || len(f.chunks) > want+3 {
		t.Errorf("%d chunks, where %d would have 8 KiB each", len(f.chunks), want)
	}
}

func TestScanReadsAheadInBothDirections(t *testing.T) {
	const rows = 20_000
	f := writeSample(t, "LZ4Compressor", rows, func(int) int { return 100 }, true)
	for _, reverse := range []bool{false, true} {
		before := f.reads.Load()
		if got := f.scan(reverse, Caching{}); got != rows {
			t.Fatalf("read %d rows of %d", got, rows)
		}
		if reads := f.reads.Load() - before; reads > int64(len(f.chunks))/4 {
			t.Errorf("reverse %v: %d chunks took %d reads", reverse, len(f.chunks), reads)
		}
	}
}

func TestPagesStayWithinTheirBudgetAndChunksMakeWay(t *testing.T) {
	const rows = 60_000
	f := writeSample(t, "LZ4Compressor", rows, func(int) int { return 100 }, true)
	store := f.reader.store
	store.pages.limit = 40 << 10
	baseFilters, baseIndex := f.reader.Memory()
	for range 2 {
		if got := f.scan(false, Caching{Chunks: true, Index: true}); got != rows {
			t.Fatalf("read %d rows of %d", got, rows)
		}
	}
	filters, index := f.reader.Memory()
	pages := filters + index - baseFilters - baseIndex
	if pages != store.pages.size || pages == 0 || pages > store.pages.limit || pages+store.CacheSize() > sampleCache {
		t.Errorf("pages take %d bytes, or %d by the cache's count, and chunks %d", pages, store.pages.size, store.CacheSize())
	}
	f.reader.Close()
	if store.pages.size != 0 || store.CacheSize() != 0 || store.cache.room() != sampleCache {
		t.Errorf("a closed file leaves %d bytes of pages and %d of chunks", store.pages.size, store.CacheSize())
	}
}

func FuzzIndex(f *testing.F) {
	var page []byte
	for i := range 9 {
		page = appendIndexEntry(page, indexEntry{partition: []byte("p"), clustering: fmt.Append(nil, "key ", i)})
	}
	f.Add(page, uint8(9), []byte("key 4"))
	f.Add(appendRowFilter(page, []int64{1, 2}, minRowChance), uint8(9), []byte("k"))
	f.Fuzz(func(t *testing.T, data []byte, n uint8, clustering []byte) {
		x := parseIndex(data, int(n))
		if x == nil {
			return
		}
		key := row.Key{Bytes: x.entry(0).partition, Token: schema.Token(x.entry(0).partition)}
		x.rows.admits(rowHash(key.Token, clustering))
		if at := x.search(key, clustering); at < 0 || at > x.len() {
			t.Fatalf("found entry %d of %d", at, x.len())
		}
	})
}

func FuzzChunk(f *testing.F) {
	var b chunkBuilder
	b.reset(0)
	for i := range 20 {
		b.startPartition(fmt.Append(nil, i))
		stamp := row.Base{Timestamp: int64(1000 * i)}.Live()
		value := binary.BigEndian.AppendUint32(nil, uint32(7*i))
		b.add(&row.Row{Key: fmt.Append(nil, i), Marker: stamp, Cells: []row.Cell{{Stamp: stamp, Column: 1, Value: value}}}, 0)
	}
	f.Add(b.finish(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		var c chunk
		if !c.parse(data) || c.rows == 0 {
			return
		}
		var decoder rowDecoder
		var block row.Block
		c.searchPartition(row.Key{Bytes: []byte("3")}, &c.probe)
		c.unpack(&block, c.rows-1, -1, min(c.rows, row.MaxBlock))
		decoder.decode(&c, c.rows/2, row.MaxCells)
		if at := c.searchNewRows(0, c.rows, []byte("3"), false, &c.probe); at < 0 || at > c.rows {
			t.Fatalf("found row %d of %d", at, c.rows)
		}
	})
}
