package sstable

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/vfs"
)

// readBlock fills buf with the stored bytes and the trailer of a block, and checks them.
func (c *Contents) readBlock(e extent, buf []byte) error {
	err := c.reader.use(e.Offset, func(f vfs.File) error {
		_, err := f.ReadAt(buf, e.Offset)
		return err
	})
	if err == nil && !checksumHolds(buf) {
		return c.corrupt(e, "checksum mismatch")
	}
	return err
}

func (c *Contents) check(e extent) error {
	if !e.fits(c.size) {
		return c.corrupt(e, "a block lies outside the file")
	}
	return nil
}

// readPlain returns a block that is never compressed.
func (c *Contents) readPlain(e extent) ([]byte, error) {
	if err := c.check(e); err != nil {
		return nil, err
	}
	buf := make([]byte, e.Size+trailerSize)
	return buf[:e.Size], c.readBlock(e, buf)
}

func (c *Contents) readIndex(e extent, entries int) (*index, error) {
	data, err := c.readPlain(e)
	if err != nil {
		return nil, err
	}
	x := parseIndex(data, entries)
	if x == nil {
		return nil, c.corrupt(e, "malformed index")
	}
	return x, nil
}

// page returns page n of the index. If it has to be read, keep says whether it then stays.
func (c *Contents) page(n int, keep bool) (*index, error) {
	if x := c.pages[n].Load(); x != nil {
		return x, nil
	}
	x, err := c.readIndex(c.top.entries[n].extent, min(pageEntries, len(c.chunks)-n*pageEntries))
	if err == nil && keep {
		c.pages[n].Store(x)
	}
	return x, err
}

// readChunk returns a chunk with one reference. It may use and grow scratch.
func (c *Contents) readChunk(e extent, scratch *[]byte) (*chunk, error) {
	if err := c.check(e); err != nil {
		return nil, err
	}
	ch := newChunk(e.Length + trailerSize)
	var err error
	if e.Size == e.Length {
		err = c.readBlock(e, ch.buf[:e.Size+trailerSize])
	} else {
		if e.Size >= largeChunk {
			scratch = new([]byte)
		}
		*scratch = slices.Grow((*scratch)[:0], e.Size+trailerSize)
		err = c.readCompressed(e, ch.buf[:e.Length], (*scratch)[:e.Size+trailerSize])
	}
	if err == nil && !ch.parse(ch.buf[:e.Length]) {
		err = c.corrupt(e, "malformed chunk")
	}
	if err != nil {
		ch.release()
		return nil, err
	}
	return ch, nil
}

func (c *Contents) readCompressed(e extent, dst, stored []byte) error {
	if err := c.readBlock(e, stored); err != nil {
		return err
	}
	if c.codec == nil {
		return c.corrupt(e, "a compressed chunk in a file with no codec")
	}
	if err := c.codec.Decompress(dst, stored[:e.Size]); err != nil {
		if _, panicked := errors.AsType[*fault.Panic](err); panicked { // The file is sound, and may be read again.
			return fmt.Errorf("read %s: %w", c.reader.Path(), err)
		}
		return c.corrupt(e, c.props.Codec+" cannot decompress a chunk: "+err.Error())
	}
	return nil
}
