package sstable

import "slices"

// maxWindow is the most that one read takes ahead. A system call costs as much as copying a sixth of it.
const maxWindow = 64 << 10

// window holds some stored bytes of a file. While chunks are wanted one after another, in either
// direction, it reads ever more of them at once.
type window struct {
	buf    []byte
	offset int64 // of buf in the file
}

func (w *window) end() int64 { return w.offset + int64(len(w.buf)) }

// forget empties the window, and keeps its memory.
func (w *window) forget() { w.buf = w.buf[:0] }

// held returns the stored bytes and the trailer of a block, or nil if the window lacks any.
func (w *window) held(e extent) []byte {
	if e.Offset < w.offset || e.end() > w.end() {
		return nil
	}
	return w.buf[e.Offset-w.offset : e.end()-w.offset]
}

// widen returns the part of the file to read for a block: more than the block if that adjoins the window.
func (w *window) widen(e extent, fileSize int64) (start, end int64) {
	start, end = e.Offset, e.end()
	size := int64(min(2*len(w.buf), maxWindow))
	switch {
	case end-start > size/2 && size == maxWindow:
		// The window would seldom hold all of the next block.
	case w.offset < start && start <= w.end():
		end = max(end, min(start+size, fileSize))
	case w.offset <= end && end < w.end():
		start = min(start, max(end-size, 0))
	}
	return start, end
}

// read returns the stored bytes and the trailer of a block, unchecked.
func (w *window) read(c *Contents, e extent) ([]byte, error) {
	if stored := w.held(e); stored != nil {
		return stored, nil
	}
	start, end := w.widen(e, c.size)
	err := w.fill(c, start, end)
	if err != nil && end-start > e.end()-e.Offset { // The fault may lie in bytes that nobody wants.
		err = w.fill(c, e.Offset, e.end())
	}
	return w.held(e), err
}

func (w *window) fill(c *Contents, start, end int64) error {
	w.buf = slices.Grow(w.buf[:0], int(end-start))[:end-start]
	w.offset = start
	err := c.reader.readAt(w.buf, start)
	if err != nil {
		w.forget()
	}
	return err
}
