package sstable

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/internal/base/wire"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

// shrinker keeps one byte in a thousand, until it has had its number of chunks.
type shrinker struct {
	compression.Codec
	left atomic.Int64
}

var errSpent = errors.New("the codec is spent")

func (s *shrinker) Compress(dst, src []byte) ([]byte, error) {
	if s.left.Add(-1) == -1 {
		return nil, errSpent
	}
	return append(dst, src[:len(src)/1000+1]...), nil
}

// startShrunk starts a partition in a file of 1 KiB chunks, and returns how to add a row of a size.
func startShrunk(t *testing.T, chunks int64) (w *Writer, add func(size int)) {
	codec := new(shrinker)
	codec.left.Store(chunks)
	store := NewStore(vfs.NewMem(), ".", StoreOptions{Codecs: map[string]compression.Factory{
		"shrinker": func(map[string]string) (compression.Codec, error) { return codec, nil },
	}})
	t.Cleanup(store.Close)
	table := &schema.Table{Options: schema.Options{Compression: schema.Compression{Class: "shrinker", ChunkKB: 1}}}
	w, err := store.NewWriter(WriterOptions{ID: 1, Table: table})
	if err != nil {
		t.Fatal(err)
	}
	w.StartPartition(row.Key{Bytes: []byte("p")})
	value, rows := make([]byte, 1<<20), uint32(0)
	return w, func(size int) {
		rows++
		w.AddRow(&row.Row{
			Key: binary.BigEndian.AppendUint32(nil, rows), Cells: []row.Cell{{Stamp: row.Base{}.Live(), Column: 1, Value: value[:size]}},
		})
	}
}

func TestOneFailureOfTheCodecFailsTheFile(t *testing.T) {
	const chunks = 300
	for _, sound := range []int64{0, chunks / 2, chunks - 10, chunks - 1} {
		w, add := startShrunk(t, sound)
		for range chunks {
			add(1 << 10)
		}
		if _, _, err := w.Finish(); !errors.Is(err, errSpent) {
			t.Errorf("a failure after %d chunks gives %v", sound, err)
		}
	}
}

func TestWriterKeepsNoRoomForEachLargeRowAmongSmallOnes(t *testing.T) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	w, add := startShrunk(t, math.MaxInt64)
	before := live()
	for small := range 100 {
		for range small {
			add(1 << 10)
		}
		add(1 << 20)
	}
	if grown := live() - before; grown > 20<<20 {
		t.Errorf("the writer holds %d MiB after rows of 1 MiB", grown>>20)
	}
	runtime.KeepAlive(w)
}

// Where an int has 32 bits, the size of this array comes to 0.
func TestArrayLargerThanAnyBlockIsMalformed(t *testing.T) {
	r := wire.NewReader(binary.AppendUvarint([]byte{layoutFixed}, 1<<16))
	if new(strings).parse(&r, maxChunkRows); !r.Failed() {
		t.Error("4 GiB of strings were found in no bytes")
	}
}

func TestIndexSearchIsRightHoweverWrongItsGuess(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	token := func() int64 { return int64(random.Uint64()) >> random.IntN(64) }
	for n := 1; n <= pageEntries; n++ {
		x := &index{ranks: make([]int64, n), starts: make([]uint32, n)}
		for i := range n {
			x.ranks[i] = token()
		}
		for _, sorted := range []bool{false, true} { // a damaged index need only keep it in bounds
			if sorted {
				slices.Sort(x.ranks)
			}
			x.firstRank, x.lastRank = float64(x.ranks[0]), float64(x.ranks[n-1])
			for _, target := range append([]int64{math.MinInt64, math.MaxInt64, token(), token()}, x.ranks...) {
				want, _ := slices.BinarySearch(x.ranks, target)
				if got := x.search(row.Key{Token: target}, nil); got < 0 || got > n || sorted && got != want {
					t.Fatalf("%d is at %d of %v, not at %d", target, want, x.ranks, got)
				}
			}
		}
	}
}
