package compression_test

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/ebbdb/ebb/compression"
)

func TestEveryLevelRoundTrips(t *testing.T) {
	var text []byte
	for i := 0; len(text) < 300<<10; i++ { // more than a window of either codec
		text = strconv.AppendInt(text, int64(i*i%9973), 10)
	}
	check := func(class string, options map[string]string, src []byte) {
		codec, err := compression.New(class, options, nil)
		if err != nil {
			t.Fatal(err)
		}
		packed, err := codec.Compress(nil, src)
		got := make([]byte, len(src))
		if err != nil || codec.Decompress(got, packed) != nil || !bytes.Equal(got, src) {
			t.Errorf("%s %v fails on %d bytes: %v", class, options, len(src), err)
		}
	}
	for level := -1; level <= 22; level++ {
		check("ZstdCompressor", map[string]string{"compression_level": strconv.Itoa(level)}, text[:4<<10])
	}
	check("ZstdCompressor", map[string]string{"compression_level": "22"}, text)
	for level := 1; level <= 17; level++ {
		check("LZ4Compressor", map[string]string{"lz4_compressor_type": "high", "lz4_high_compressor_level": strconv.Itoa(level)}, text[:4<<10])
	}
}
