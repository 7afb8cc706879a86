package sstable

import (
	"errors"
	"fmt"

	"github.com/ebbdb/ebb/internal/base/fault"
)

// readBlock fills buf with the stored bytes and the trailer of a block, and checks them.
func (c *Contents) readBlock(e extent, buf []byte) error {
	if err := c.reader.readAt(buf, e.Offset); err != nil {
		return err
	}
	return c.checkStored(e, buf)
}

func (c *Contents) checkStored(e extent, stored []byte) error {
	if !checksumHolds(stored) {
		return c.corrupt(e, "checksum mismatch")
	}
	return nil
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
	if x := c.cachedPage(n); x != nil {
		return x, nil
	}
	x, err := c.readIndex(c.top.extent(n), min(pageEntries, len(c.chunks)-n*pageEntries))
	if err == nil && keep {
		c.reader.store.pages.add(c, n, x)
	}
	return x, err
}

// readChunk returns a chunk with one reference.
func (c *Contents) readChunk(e extent, w *window) (*chunk, error) {
	if err := c.check(e); err != nil {
		return nil, err
	}
	ch := newChunk(e.Length + trailerSize)
	ch.at = e
	err := c.readInto(ch.buf[:e.Length+trailerSize], e, w)
	if err == nil && !ch.parse(ch.buf[:e.Length]) {
		err = c.corrupt(e, "malformed chunk")
	}
	if err != nil {
		ch.release()
		return nil, err
	}
	return ch, nil
}

// readInto puts a chunk's plain bytes in dst, which has room for a trailer too.
func (c *Contents) readInto(dst []byte, e extent, w *window) error {
	compressed := e.Size < e.Length
	if !compressed && e.Size >= maxWindow/4 {
		return c.readBlock(e, dst) // saves a copy
	}
	if e.Size >= largeChunk {
		w = new(window)
	}
	stored, err := w.read(c, e)
	if err != nil {
		return err
	}
	if err := c.checkStored(e, stored); err != nil {
		w.forget() // The disk may do better next time.
		return err
	}
	if compressed {
		return c.decompress(e, dst[:e.Length], stored)
	}
	copy(dst, stored)
	return nil
}

func (c *Contents) decompress(e extent, dst, stored []byte) error {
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
