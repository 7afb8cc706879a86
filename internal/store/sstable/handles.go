package sstable

import (
	"container/list"
	"sync"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/vfs"
)

// handles keeps the open files within a budget. At least half of it is for files that nobody
// holds for longer than a read or a write, so waiting for room cannot deadlock.
type handles struct {
	fs    vfs.FS
	limit int

	mu      sync.Mutex
	changed sync.Cond
	open    int       // with those being opened or written
	kept    int       // of those, the ones that writers keep open until they finish
	readers list.List // of *handle, the least recently used first
	closed  bool
}

// handle is the file of one Reader, while it is open.
type handle struct {
	path    string
	file    vfs.File
	users   int
	opening bool
	element *list.Element
}

func (hs *handles) init(fs vfs.FS, limit int) {
	hs.fs, hs.limit, hs.changed.L = fs, max(limit, 2), &hs.mu
}

// makeRoom reports whether another file may be opened, closing an idle one if need be.
func (hs *handles) makeRoom() bool {
	for e := hs.readers.Front(); e != nil && hs.open >= hs.limit; e = e.Next() {
		if h := e.Value.(*handle); h.users == 0 {
			hs.shut(h)
		}
	}
	return hs.open < hs.limit
}

func (hs *handles) shut(h *handle) {
	_ = h.file.Close() // it was only read
	hs.readers.Remove(h.element)
	h.file = nil
	hs.open--
}

// acquire returns the file of h, which stays open until release.
func (hs *handles) acquire(h *handle) (vfs.File, error) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for !hs.closed && h.file == nil && (h.opening || !hs.makeRoom()) {
		hs.changed.Wait()
	}
	if hs.closed {
		return nil, fault.ErrClosed
	}
	if h.file == nil {
		hs.open++
		h.opening = true
		hs.mu.Unlock()
		file, err := hs.fs.Open(h.path)
		hs.mu.Lock()
		h.opening = false
		hs.changed.Broadcast()
		if err != nil {
			hs.open--
			return nil, err
		}
		h.file, h.element = file, hs.readers.PushBack(h)
	}
	h.users++
	hs.readers.MoveToBack(h.element)
	return h.file, nil
}

func (hs *handles) release(h *handle) {
	hs.mu.Lock()
	h.users--
	hs.mu.Unlock()
	hs.changed.Broadcast()
}

// forget closes the file of h, which nobody uses.
func (hs *handles) forget(h *handle) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if h.file != nil {
		hs.shut(h)
		hs.changed.Broadcast()
	}
}

// admitWriter waits for room for a file to write, and reports whether it may stay open between writes.
func (hs *handles) admitWriter() (kept bool) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for !hs.makeRoom() {
		hs.changed.Wait()
	}
	hs.open++
	if hs.kept >= hs.limit/2 {
		return false
	}
	hs.kept++
	return true
}

// releaseWriter gives back the room that admitWriter gave.
func (hs *handles) releaseWriter(kept bool) {
	hs.mu.Lock()
	hs.open--
	if kept {
		hs.kept--
	}
	hs.mu.Unlock()
	hs.changed.Broadcast()
}

func (hs *handles) close() {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.closed = true
	hs.changed.Broadcast()
	for hs.open > hs.kept {
		if e := hs.readers.Front(); e != nil && e.Value.(*handle).users == 0 {
			hs.shut(e.Value.(*handle))
		} else {
			hs.changed.Wait()
		}
	}
}
