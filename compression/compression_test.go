package compression_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/internal/base/fault"
)

type options = map[string]string

func eachCodec(t *testing.T, test func(t *testing.T, codec compression.Codec)) {
	for _, c := range []struct {
		class   string
		options options
	}{
		{"LZ4Compressor", nil},
		{"LZ4Compressor", options{"lz4_compressor_type": "high"}},
		{"LZ4Compressor", options{"lz4_compressor_type": "high", "lz4_high_compressor_level": "1"}},
		{"ZstdCompressor", nil},
		{"ZstdCompressor", options{"compression_level": "-131072"}},
		{"ZstdCompressor", options{"compression_level": "7"}},
		{"org.apache.cassandra.io.compress.SnappyCompressor", nil},
		{"DeflateCompressor", nil},
		{"NoopCompressor", nil},
	} {
		t.Run(fmt.Sprint(c.class, c.options), func(t *testing.T) {
			codec, err := compression.New(c.class, c.options, nil)
			if err != nil {
				t.Fatal(err)
			}
			test(t, codec)
		})
	}
}

func text(n int) []byte {
	var b []byte
	for i := 0; len(b) < n; i++ {
		b = fmt.Appendf(b, `{"sensor":%d,"temp":%d}`, i, i*i%97)
	}
	return b[:n]
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestConcurrentRoundTrips(t *testing.T) {
	eachCodec(t, func(t *testing.T, codec compression.Codec) {
		var wg sync.WaitGroup
		for _, src := range [][]byte{nil, text(1), text(13), text(4096), text(300_000), noise(70_000)} {
			wg.Go(func() {
				packed, err := codec.Compress([]byte("head"), src)
				if err != nil || !bytes.HasPrefix(packed, []byte("head")) {
					t.Errorf("%d bytes: Compress lost dst, or failed: %v", len(src), err)
					return
				}
				buf := append(make([]byte, len(src)), "the neighbouring bytes"...)
				err = codec.Decompress(buf[:len(src)], packed[4:])
				if err != nil || string(buf) != string(src)+"the neighbouring bytes" {
					t.Errorf("%d bytes: wrong result, error %v", len(src), err)
				}
			})
		}
		wg.Wait()
	})
}

func TestWrongLengthsFailAndDamageNeverPanics(t *testing.T) {
	eachCodec(t, func(t *testing.T, codec compression.Codec) {
		src := text(500)
		packed, _ := codec.Compress(nil, src)
		for _, n := range []int{0, 499, 501} {
			if codec.Decompress(make([]byte, n, 1000), packed) == nil {
				t.Errorf("500 bytes decompressed to %d", n)
			}
		}
		dst := make([]byte, len(src))
		for i := range packed {
			if codec.Decompress(dst, packed[:i]) == nil && !bytes.Equal(dst, src) {
				t.Errorf("a cut at %d gave wrong bytes", i)
			}
			packed[i] ^= 0xff
			_ = codec.Decompress(dst, packed)
			packed[i] ^= 0xff
		}
	})
}

func TestWarmCodecsDoNotAllocate(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools")
	}
	eachCodec(t, func(t *testing.T, codec compression.Codec) {
		src, dst := text(16<<10), make([]byte, 16<<10)
		var packed []byte
		if n := testing.AllocsPerRun(20, func() {
			packed, _ = codec.Compress(packed[:0], src)
			_ = codec.Decompress(dst, packed)
		}); n > 0 {
			t.Errorf("%v allocations per chunk", n)
		}
	})
}

func TestBadOptionsAreNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"LZ4Compressor", "lz4_compressor_type", "HIGH"},
		{"LZ4Compressor", "lz4_high_compressor_level", "0"},
		{"LZ4Compressor", "lz4_high_compressor_level", "18"},
		{"LZ4Compressor", "compression_level", "3"},
		{"ZstdCompressor", "compression_level", "23"},
		{"ZstdCompressor", "compression_level", "-131073"},
		{"ZstdCompressor", "compression_level", "high"},
		{"SnappyCompressor", "crc_check_chance", "1"},
	} {
		_, err := compression.New(c[0], options{c[1]: c[2]}, nil)
		if !errors.Is(err, fault.ErrInvalid) || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%v: got error %v", c, err)
		}
	}
}

func TestCustomClasses(t *testing.T) {
	noop, _ := compression.New("NoopCompressor", nil, nil)
	mine := func(map[string]string) (compression.Codec, error) { return noop, nil }
	custom := map[string]compression.Factory{"Mine": mine, "com.example.Theirs": mine, "LZ4Compressor": mine}
	for _, class := range []string{"Mine", "org.apache.cassandra.io.compress.Mine", "com.example.Theirs", "LZ4Compressor"} {
		if codec, err := compression.New(class, nil, custom); codec != noop {
			t.Errorf("%s: got %T, %v", class, codec, err)
		}
	}
	for _, class := range []string{"Theirs", "com.example.LZ4Compressor", ""} {
		_, err := compression.New(class, nil, custom)
		if !errors.Is(err, compression.ErrUnknownCodec) || !strings.Contains(err.Error(), class) {
			t.Errorf("%s: got error %v", class, err)
		}
	}
}
