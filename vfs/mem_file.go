package vfs

import (
	"io"
	"io/fs"
	"slices"

	"github.com/ebbdb/ebb/internal/base/osfile"
)

// An edit is a write at offset, or a truncation to it.
type edit struct {
	offset   int64
	data     []byte
	truncate bool
}

func (e edit) end() int64 { return e.offset + int64(len(e.data)) }

func (e edit) apply(file []byte) []byte {
	if missing := e.end() - int64(len(file)); missing > 0 {
		file = append(file, make([]byte, missing)...)
	}
	if e.truncate {
		return file[:e.offset]
	}
	copy(file[e.offset:], e.data)
	return file
}

func (m *Mem) edit(n *node, e edit) {
	m.used -= n.footprint()
	n.data = e.apply(n.data)
	n.edits = append(n.edits, e)
	if e.truncate {
		n.reserved = 0
	}
	m.used += n.footprint()
}

type memFile struct {
	mem      *Mem
	node     *node
	name     string
	writable bool
	closed   bool
}

func (m *Mem) handle(n *node, name string, writable bool) File {
	m.open++
	n.refs++
	return &memFile{mem: m, node: n, name: name, writable: writable}
}

// check vets an operation at an offset.
func (f *memFile) check(op string, offset int64, writes bool) error {
	switch {
	case f.closed:
		return osfile.PathError(op, f.name, fs.ErrClosed)
	case writes && !f.writable:
		return osfile.PathError(op, f.name, fs.ErrPermission)
	case offset < 0:
		return osfile.PathError(op, f.name, fs.ErrInvalid)
	}
	return nil
}

// room returns the largest size that the file can have now.
func (f *memFile) room() int64 { return f.node.footprint() + f.mem.free() }

func (f *memFile) ReadAt(p []byte, offset int64) (int, error) {
	f.mem.mu.RLock()
	defer f.mem.mu.RUnlock()
	if err := f.check("read", offset, false); err != nil {
		return 0, err
	}
	n := copy(p, f.node.data[min(offset, int64(len(f.node.data))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *memFile) WriteAt(p []byte, offset int64) (int, error) {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	if err := f.check("write", offset, true); err != nil {
		return 0, err
	}
	n := int(min(int64(len(p)), max(f.room()-offset, 0)))
	if n > 0 {
		f.mem.edit(f.node, edit{offset: offset, data: slices.Clone(p[:n])})
	}
	if n < len(p) {
		return n, osfile.PathError("write", f.name, ErrNoSpace)
	}
	return n, nil
}

func (f *memFile) Truncate(size int64) error {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	if err := f.check("truncate", size, true); err != nil {
		return err
	}
	if size > f.room() {
		return osfile.PathError("truncate", f.name, ErrNoSpace)
	}
	f.mem.edit(f.node, edit{offset: size, truncate: true})
	return nil
}

func (f *memFile) Preallocate(size int64) error {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	if err := f.check("preallocate", size, true); err != nil {
		return err
	}
	if size > f.room() {
		return osfile.PathError("preallocate", f.name, ErrNoSpace)
	}
	f.mem.used += max(size-f.node.footprint(), 0)
	f.node.reserved = max(f.node.reserved, size)
	return nil
}

func (f *memFile) Size() (int64, error) {
	f.mem.mu.RLock()
	defer f.mem.mu.RUnlock()
	return int64(len(f.node.data)), f.check("stat", 0, false)
}

func (f *memFile) Sync() error {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	if err := f.check("sync", 0, false); err != nil {
		return err
	}
	for _, e := range f.node.edits {
		f.node.syncedData = e.apply(f.node.syncedData)
	}
	f.node.edits = nil
	return nil
}

// LoseUnsynced does what Linux does when a sync fails: the unsynced writes
// stay readable, but no later sync stores them. It is for fault injection.
func (f *memFile) LoseUnsynced() {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	f.node.edits = slices.DeleteFunc(f.node.edits, func(e edit) bool { return !e.truncate })
}

func (f *memFile) Close() error {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	if err := f.check("close", 0, false); err != nil {
		return err
	}
	f.closed = true
	f.mem.open--
	f.mem.unref(f.node)
	return nil
}
