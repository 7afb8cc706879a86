package compression_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

// s2Codec compresses with S2, which is not built in.
type s2Codec struct{}

func (s2Codec) Compress(dst, src []byte) ([]byte, error) {
	return append(dst, s2.Encode(nil, src)...), nil
}

func (s2Codec) Decompress(dst, src []byte) error {
	if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
		return errors.New("s2: wrong length")
	}
	_, err := s2.Decode(dst, src)
	return err
}

var customCodecs = map[string]compression.Factory{
	"S2Compressor": func(options map[string]string) (compression.Codec, error) {
		if len(options) > 0 {
			return nil, errors.New("it takes no options")
		}
		return s2Codec{}, nil
	},
}

func compressWith(class string) ebb.TableOption {
	return ebb.Configure(func(o *schema.Options) { o.Compression.Class = class })
}

// A program adds a compressor by class name, and a table asks for it by that name.
func ExampleCodec() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	db, err := ebb.Open("data", ebb.WithFS(vfs.NewMem()), ebb.WithCodecs(customCodecs))
	check(err)
	defer func() { check(db.Close()) }()

	id, body := ebb.Int("id"), ebb.Text("body")
	notes, err := db.EnsureTable(ctx, "app.notes", ebb.PartitionBy(id), ebb.Columns(body), compressWith("S2Compressor"))
	check(err)
	b := db.NewBatch()
	b.Insert(notes, id.Is(1), body.Is(strings.Repeat("ebb and flow ", 10_000)))
	check(b.Commit(ctx))
	check(notes.Flush(ctx))

	m := notes.Metrics()
	fmt.Println("under a tenth of its size:", m.CompressionRatio() < 0.1)
	// Output: under a tenth of its size: true
}
