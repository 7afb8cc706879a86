package tree

import (
	"sync"
)

// trash holds the files to delete. Whoever drops the last reference to one only queues it, so that
// no read waits for the file system to free a large file.
type trash struct {
	emptying sync.Mutex

	mu  sync.Mutex
	ids []uint64
}

// Discard queues files for deletion. The manifest must not name them.
func (f *Registry) Discard(ids ...uint64) {
	if len(ids) > 0 {
		f.trash.add(ids)
		f.watcher.Wake()
	}
}

func (t *trash) add(ids []uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ids = append(t.ids, ids...)
}

// EmptyTrash deletes the queued files, and reports whether any went. Those that it cannot
// delete stay queued.
func (f *Registry) EmptyTrash() (worked bool, err error) {
	t := &f.trash
	t.emptying.Lock()
	defer t.emptying.Unlock()
	t.mu.Lock()
	ids := t.ids
	t.ids = nil
	t.mu.Unlock()
	for i, id := range ids {
		if removeErr := f.store.Remove(id); removeErr != nil {
			t.add(ids[i : i+1])
			err = removeErr
		} else {
			worked = true
		}
	}
	return worked, err
}

// RemoveStrays deletes the files that a crash left outside the manifest. It comes before any job.
func (f *Registry) RemoveStrays() error {
	ids, err := f.store.List()
	if err != nil {
		return err
	}
	live := map[uint64]bool{}
	for _, t := range f.Trees() {
		for _, file := range t.Current().Files {
			live[file.ID] = true
		}
	}
	for _, id := range ids {
		if !live[id] {
			if err := f.store.Remove(id); err != nil {
				return err
			}
		}
	}
	return nil
}
