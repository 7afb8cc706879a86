// Package compression has the codecs that compress an SSTable's chunks, and
// the interface through which a program adds its own.
//
// The built-in classes and their options are Cassandra's:
//
//	LZ4Compressor      lz4_compressor_type: fast (default) or high
//	                   lz4_high_compressor_level: 1 to 17 (default 9)
//	ZstdCompressor     compression_level: -131072 to 22 (default 3)
//	SnappyCompressor
//	DeflateCompressor
//	NoopCompressor
//
// Each may be prefixed with "org.apache.cassandra.io.compress.".
//
// A program adds a codec by passing a [Factory] to ebb.WithCodecs. To build one
// in, give it a file in this package, as snappy.go does, and a case in resolve.
// Then list it above, in compression_test.go and in docs/cql.md, and name its
// framing in docs/formats/sstable.md. If Cassandra has the class, add it to
// cassandraClasses in cql/internal/ddl/options.go too.
package compression

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ebbdb/ebb/internal/base/fault"
)

const javaPackage = "org.apache.cassandra.io.compress."

// ErrUnknownCodec means that a class is neither built in nor supplied by the program.
var ErrUnknownCodec = errors.New("unknown compression class")

// A Codec compresses chunks, each on its own. It must be safe for concurrent
// use and keep none of its arguments. It need not detect damage: the engine
// stores a checksum and the length of each chunk.
type Codec interface {
	// Compress appends the compressed form of src to dst and returns the result.
	Compress(dst, src []byte) ([]byte, error)
	// Decompress fills dst from src. It fails unless src holds exactly len(dst) bytes.
	Decompress(dst, src []byte) error
}

// A Factory validates the options of one class and returns its codec. It does
// not see class, enabled, chunk_length_in_kb or min_compress_ratio, which apply
// to all classes. A file is read with the options that it was written with, so
// a factory is called for each file and should be cheap.
type Factory func(options map[string]string) (Codec, error)

// New returns the codec of a class. It looks in custom, which may be nil,
// before the built-in classes. A name without a dot and the same name in
// Cassandra's Java package are one class.
func New(class string, options map[string]string, custom map[string]Factory) (Codec, error) {
	factory := resolve(class, custom)
	if factory == nil {
		return nil, fmt.Errorf("%w %q", ErrUnknownCodec, class)
	}
	codec, err := factory(options)
	if err == nil && codec == nil {
		err = errors.New("its factory returned no codec")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: compression class %q: %w", fault.ErrInvalid, class, err)
	}
	return codec, nil
}

func resolve(class string, custom map[string]Factory) Factory {
	short := strings.TrimPrefix(class, javaPackage)
	for _, name := range [...]string{class, short, javaPackage + short} {
		if factory := custom[name]; factory != nil {
			return factory
		}
	}
	switch short {
	case "LZ4Compressor":
		return newLZ4
	case "ZstdCompressor":
		return newZstd
	case "SnappyCompressor":
		return withoutOptions(snappyCodec{})
	case "DeflateCompressor":
		return withoutOptions(deflateCodec{})
	case "NoopCompressor":
		return withoutOptions(noopCodec{})
	}
	return nil
}

func withoutOptions(codec Codec) Factory {
	return func(options map[string]string) (Codec, error) { return codec, allowOnly(options) }
}

func allowOnly(options map[string]string, known ...string) error {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown option %q", name)
		}
	}
	return nil
}

func intOption(options map[string]string, name string, byDefault, lowest, highest int) (int, error) {
	text, ok := options[name]
	if !ok {
		return byDefault, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < lowest || n > highest {
		return 0, fmt.Errorf("%s must be an integer from %d to %d, not %q", name, lowest, highest, text)
	}
	return n, nil
}

// checkLength is the last step of every Decompress.
func checkLength(got, want int, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("chunk holds %d bytes, not %d", got, want)
	}
	return err
}

// spare returns dst with room for n more bytes, and that room.
func spare(dst []byte, n int) (grown, room []byte) {
	dst = slices.Grow(dst, n)
	return dst, dst[len(dst) : len(dst)+n]
}

type noopCodec struct{}

func (noopCodec) Compress(dst, src []byte) ([]byte, error) { return append(dst, src...), nil }

func (noopCodec) Decompress(dst, src []byte) error {
	copy(dst, src)
	return checkLength(len(src), len(dst), nil)
}
