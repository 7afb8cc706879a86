package compression_test

import (
	"bytes"
	"compress/lzw"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

// lzwCodec compresses with LZW, which is not built in.
type lzwCodec struct{}

func (lzwCodec) Compress(dst, src []byte) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	w := lzw.NewWriter(out, lzw.LSB, 8)
	_, err := w.Write(src)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

func (lzwCodec) Decompress(dst, src []byte) error {
	r := lzw.NewReader(bytes.NewReader(src), lzw.LSB, 8)
	if _, err := io.ReadFull(r, dst); err != nil {
		return err
	}
	if n, _ := r.Read(make([]byte, 1)); n > 0 {
		return errors.New("lzw: the chunk is too long")
	}
	return r.Close()
}

var customCodecs = map[string]compression.Factory{
	"LZWCompressor": func(options map[string]string) (compression.Codec, error) {
		if len(options) > 0 {
			return nil, errors.New("it takes no options")
		}
		return lzwCodec{}, nil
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
	notes, err := db.EnsureTable(ctx, "app.notes", ebb.PartitionBy(id), ebb.Columns(body), compressWith("LZWCompressor"))
	check(err)
	b := db.NewBatch()
	b.Insert(notes, id.Is(1), body.Is(strings.Repeat("ebb and flow ", 10_000)))
	check(b.Commit(ctx))
	check(notes.Flush(ctx))

	m := notes.Metrics()
	fmt.Println("under a tenth of its size:", m.CompressionRatio() < 0.1)
	// Output: under a tenth of its size: true
}
