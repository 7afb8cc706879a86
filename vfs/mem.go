package vfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/ebbdb/ebb/internal/base/osfile"
)

const defaultCapacity = 1 << 40

var (
	errIsDir    = errors.New("is a directory")
	errNotDir   = error(syscall.ENOTDIR)
	errNotEmpty = errors.New("directory not empty")
)

// Mem is a deterministic file system in memory. It remembers what has been
// synced, so it can tell what a crash would leave. The working directory is
// its root.
type Mem struct {
	mu       sync.RWMutex // guards the fields below and every node
	root     *node
	capacity int64
	used     int64
	open     int
}

// A node is a directory if it has entries, and otherwise a file.
type node struct {
	entries       map[string]*node
	syncedEntries map[string]*node
	relinks       []relink // since the last SyncDir

	data       []byte
	syncedData []byte
	edits      []edit // since the last Sync
	reserved   int64  // by Preallocate
	refs       int    // names and open handles; at zero the space is free
	locks      int    // shared locks, or -1 for an exclusive one
}

// A relink is one atomic change to a directory. An empty name is not changed.
type relink struct {
	remove, add string
	target      *node
}

func (r relink) apply(entries map[string]*node) {
	delete(entries, r.remove)
	if r.add != "" {
		entries[r.add] = r.target
	}
}

func newDir() *node {
	return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}}
}

func (n *node) isDir() bool      { return n.entries != nil }
func (n *node) footprint() int64 { return max(int64(len(n.data)), n.reserved) }

func (n *node) relink(r relink) {
	r.apply(n.entries)
	n.relinks = append(n.relinks, r)
}

// NewMem returns an empty file system with a capacity of 1 TiB.
func NewMem() *Mem { return &Mem{root: newDir(), capacity: defaultCapacity} }

// SetCapacity sets how many bytes the files may hold in all. A write past it
// stores what fits and fails with [ErrNoSpace].
func (m *Mem) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
}

// Used returns the bytes that files hold, counting removed files that are still open.
func (m *Mem) Used() int64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.used
}

// OpenFiles returns how many files are open. Locks do not count.
func (m *Mem) OpenFiles() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.open
}

// Create implements [FS].
func (m *Mem) Create(name string) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.ensureFile(name)
	if err != nil {
		return nil, osfile.PathError("create", name, err)
	}
	if n.footprint() > 0 {
		m.edit(n, edit{truncate: true})
	}
	return m.handle(n, name, true), nil
}

// Open implements [FS].
func (m *Mem) Open(name string) (File, error) { return m.openExisting(name, false) }

// OpenReadWrite implements [FS].
func (m *Mem) OpenReadWrite(name string) (File, error) { return m.openExisting(name, true) }

func (m *Mem) openExisting(name string, writable bool) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, _, n, err := m.find(name)
	if err == nil && n.isDir() {
		err = errIsDir
	}
	if err != nil {
		return nil, osfile.PathError("open", name, err)
	}
	return m.handle(n, name, writable), nil
}

// Remove implements [FS].
func (m *Mem) Remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir, base, n, err := m.find(name)
	if err == nil && len(n.entries) > 0 {
		err = errNotEmpty
	}
	if err != nil {
		return osfile.PathError("remove", name, err)
	}
	dir.relink(relink{remove: base})
	m.unref(n)
	return nil
}

// Rename implements [FS].
func (m *Mem) Rename(oldName, newName string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	oldDir, oldBase, n, err := m.find(oldName)
	if err != nil {
		return osfile.PathError("rename", oldName, err)
	}
	newDir, newBase, err := m.parent(newName)
	if err != nil {
		return osfile.PathError("rename", newName, err)
	}
	switch replaced := newDir.entries[newBase]; {
	case replaced == n:
		return nil
	case strings.HasPrefix(rooted(newName), rooted(oldName)+"/"):
		return osfile.PathError("rename", newName, fs.ErrInvalid)
	case replaced != nil && (replaced.isDir() || n.isDir()):
		return osfile.PathError("rename", newName, fs.ErrExist)
	case replaced != nil:
		m.unref(replaced)
	}
	if oldDir == newDir {
		oldDir.relink(relink{remove: oldBase, add: newBase, target: n})
	} else {
		newDir.relink(relink{add: newBase, target: n})
		oldDir.relink(relink{remove: oldBase})
	}
	return nil
}

// Link implements [FS].
func (m *Mem) Link(oldName, newName string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, _, n, err := m.find(oldName)
	if err == nil && n.isDir() {
		err = errIsDir
	}
	if err != nil {
		return osfile.PathError("link", oldName, err)
	}
	dir, base, err := m.parent(newName)
	if err == nil && dir.entries[base] != nil {
		err = fs.ErrExist
	}
	if err != nil {
		return osfile.PathError("link", newName, err)
	}
	n.refs++
	dir.relink(relink{add: base, target: n})
	return nil
}

// MkdirAll implements [FS].
func (m *Mem) MkdirAll(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := m.root
	for _, base := range split(dir) {
		if n.entries[base] == nil {
			n.relink(relink{add: base, target: newDir()})
			n.syncEntries()
		}
		if n = n.entries[base]; !n.isDir() {
			return osfile.PathError("mkdir", dir, errNotDir)
		}
	}
	return nil
}

// List implements [FS].
func (m *Mem) List(dir string) ([]string, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	n, err := m.walk(split(dir))
	if err != nil {
		return nil, osfile.PathError("list", dir, err)
	}
	return slices.Sorted(maps.Keys(n.entries)), nil
}

// SyncDir implements [FS].
func (m *Mem) SyncDir(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.walk(split(dir))
	if err != nil {
		return osfile.PathError("sync", dir, err)
	}
	n.syncEntries()
	return nil
}

func (n *node) syncEntries() {
	for _, r := range n.relinks {
		r.apply(n.syncedEntries)
	}
	n.relinks = nil
}

// Lock implements [FS].
func (m *Mem) Lock(name string, shared bool) (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.ensureFile(name)
	if err == nil && (n.locks < 0 || n.locks > 0 && !shared) {
		err = ErrLocked
	}
	if err != nil {
		return nil, osfile.PathError("lock", name, err)
	}
	lock := &memLock{mem: m, node: n, weight: -1}
	if shared {
		lock.weight = 1
	}
	n.locks += lock.weight
	return lock, nil
}

type memLock struct {
	mem    *Mem
	node   *node
	weight int // what it adds to node.locks
}

func (l *memLock) Close() error {
	l.mem.mu.Lock()
	defer l.mem.mu.Unlock()
	l.node.locks -= l.weight
	l.weight = 0
	return nil
}

// FreeSpace implements [FS].
func (m *Mem) FreeSpace(dir string) (int64, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if _, err := m.walk(split(dir)); err != nil {
		return 0, osfile.PathError("statfs", dir, err)
	}
	return m.free(), nil
}

func (m *Mem) free() int64 { return max(m.capacity-m.used, 0) }

func (m *Mem) unref(n *node) {
	n.refs--
	if n.refs == 0 {
		m.used -= n.footprint()
	}
}

func rooted(name string) string { return path.Clean("/" + filepath.ToSlash(name)) }

func split(name string) []string {
	return strings.FieldsFunc(rooted(name), func(r rune) bool { return r == '/' })
}

// walk returns the directory at the end of a path.
func (m *Mem) walk(parts []string) (*node, error) {
	n := m.root
	for _, base := range parts {
		if n = n.entries[base]; n == nil {
			return nil, fs.ErrNotExist
		}
		if !n.isDir() {
			return nil, errNotDir
		}
	}
	return n, nil
}

// parent returns the directory that holds name, or would.
func (m *Mem) parent(name string) (dir *node, base string, err error) {
	parts := split(name)
	if len(parts) == 0 {
		return nil, "", errIsDir
	}
	dir, err = m.walk(parts[:len(parts)-1])
	return dir, parts[len(parts)-1], err
}

func (m *Mem) find(name string) (dir *node, base string, n *node, err error) {
	if dir, base, err = m.parent(name); err != nil {
		return nil, "", nil, err
	}
	if n = dir.entries[base]; n == nil {
		err = fs.ErrNotExist
	}
	return dir, base, n, err
}

func (m *Mem) ensureFile(name string) (*node, error) {
	dir, base, err := m.parent(name)
	if err != nil {
		return nil, err
	}
	if dir.entries[base] == nil {
		dir.relink(relink{add: base, target: &node{refs: 1}})
	}
	if dir.entries[base].isDir() {
		return nil, errIsDir
	}
	return dir.entries[base], nil
}
