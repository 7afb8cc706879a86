package compression

import (
	"fmt"
	"sync"

	"github.com/pierrec/lz4/v4"
)

const (
	lz4Type  = "lz4_compressor_type"
	lz4Level = "lz4_high_compressor_level"
)

var (
	lz4Fast = sync.Pool{New: func() any { return new(lz4.Compressor) }}
	lz4High = sync.Pool{New: func() any { return new(lz4.CompressorHC) }}
)

// lz4Codec writes LZ4 blocks, with no frame or length prefix.
type lz4Codec struct {
	depth lz4.CompressionLevel // of the search for matches; 0 is the fast compressor
}

func newLZ4(options map[string]string) (Codec, error) {
	if err := allowOnly(options, lz4Type, lz4Level); err != nil {
		return nil, err
	}
	level, err := intOption(options, lz4Level, 9, 1, 17)
	if err != nil {
		return nil, err
	}
	switch kind, set := options[lz4Type]; {
	case !set || kind == "fast":
		return lz4Codec{}, nil
	case kind == "high":
		return lz4Codec{depth: 1 << (level - 1)}, nil // each level doubles the search
	default:
		return nil, fmt.Errorf("%s must be fast or high, not %q", lz4Type, kind)
	}
}

func (c lz4Codec) Compress(dst, src []byte) ([]byte, error) {
	dst, room := spare(dst, lz4.CompressBlockBound(len(src)))
	n, err := c.compressBlock(src, room)
	return dst[:len(dst)+n], err
}

func (c lz4Codec) compressBlock(src, room []byte) (int, error) {
	if c.depth == 0 {
		fast := lz4Fast.Get().(*lz4.Compressor)
		defer lz4Fast.Put(fast)
		return fast.CompressBlock(src, room)
	}
	high := lz4High.Get().(*lz4.CompressorHC)
	defer lz4High.Put(high)
	high.Level = c.depth
	return high.CompressBlock(src, room)
}

func (lz4Codec) Decompress(dst, src []byte) error {
	n, err := lz4.UncompressBlock(src, dst[:len(dst):len(dst)])
	return checkLength(n, len(dst), err)
}
