package compression

import (
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	zstdLevel        = "compression_level"
	zstdDefaultLevel = 3
	zstdMinLevel     = -131072
	zstdMaxLevel     = 22
	// A window wider than a chunk costs memory and finds nothing.
	zstdWindow = 256 << 10
)

// zstdEncoders has a pool for each of the library's levels, which are fewer than Zstandard's. An
// encoder takes tens of MiB, so all tables share them, and idle ones are collected.
var zstdEncoders = make([]sync.Pool, zstd.EncoderLevelFromZstd(zstdMaxLevel)+1)

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

// zstdCodec writes one Zstandard frame per chunk, with no checksum.
type zstdCodec struct{ level zstd.EncoderLevel }

func newZstd(options map[string]string) (Codec, error) {
	if err := allowOnly(options, zstdLevel); err != nil {
		return nil, err
	}
	level, err := intOption(options, zstdLevel, zstdDefaultLevel, zstdMinLevel, zstdMaxLevel)
	if err != nil {
		return nil, err
	}
	if level == 0 { // as in the reference library
		level = zstdDefaultLevel
	}
	return zstdCodec{zstd.EncoderLevelFromZstd(level)}, nil
}

func (c zstdCodec) Compress(dst, src []byte) ([]byte, error) {
	pool := &zstdEncoders[c.level]
	encoder, ok := pool.Get().(*zstd.Encoder)
	if !ok {
		var err error
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(c.level), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(zstdWindow))
		if err != nil {
			return dst, err
		}
	}
	defer pool.Put(encoder)
	return encoder.EncodeAll(src, dst), nil
}

func (zstdCodec) Decompress(dst, src []byte) error {
	decoder, err := zstdDecoder()
	if err != nil {
		return err
	}
	out, err := decoder.DecodeAll(src, dst[:0:len(dst)])
	return checkLength(len(out), len(dst), err)
}
