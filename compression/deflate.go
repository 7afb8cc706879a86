package compression

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
)

// deflateCodec writes raw DEFLATE streams (RFC 1951).
type deflateCodec struct{}

var deflaters, inflaters sync.Pool

type deflater struct {
	writer *flate.Writer
	out    []byte
}

func (d *deflater) Write(p []byte) (int, error) {
	d.out = append(d.out, p...)
	return len(p), nil
}

func (deflateCodec) Compress(dst, src []byte) ([]byte, error) {
	d, ok := deflaters.Get().(*deflater)
	if !ok {
		writer, err := flate.NewWriter(nil, flate.DefaultCompression)
		if err != nil {
			return dst, err
		}
		d = &deflater{writer: writer}
	}
	defer deflaters.Put(d)
	d.out = dst
	d.writer.Reset(d)
	_, err := d.writer.Write(src)
	err = errors.Join(err, d.writer.Close())
	dst, d.out = d.out, nil
	return dst, err
}

type inflater struct {
	reader io.Reader
	in     bytes.Reader
	extra  [1]byte
}

func (deflateCodec) Decompress(dst, src []byte) error {
	f, ok := inflaters.Get().(*inflater)
	if !ok {
		f = new(inflater)
		f.reader = flate.NewReader(&f.in)
	}
	defer inflaters.Put(f)
	f.in.Reset(src)
	defer f.in.Reset(nil)
	if err := f.reader.(flate.Resetter).Reset(&f.in, nil); err != nil {
		return err
	}
	if _, err := io.ReadFull(f.reader, dst); err != nil {
		return fmt.Errorf("chunk does not hold %d bytes: %w", len(dst), err)
	}
	if n, err := f.reader.Read(f.extra[:]); n > 0 || !errors.Is(err, io.EOF) {
		return fmt.Errorf("chunk does not end after %d bytes", len(dst))
	}
	return nil
}
