package faultfs_test

import (
	"errors"
	"testing"

	"github.com/ebbdb/ebb/internal/testkit/faultfs"
	"github.com/ebbdb/ebb/vfs"
)

func failing(kind faultfs.Kind, err error) faultfs.Hook {
	return func(op faultfs.Op) error {
		if op.Kind == kind {
			return err
		}
		return nil
	}
}

func content(t *testing.T, mem *vfs.Mem) string {
	t.Helper()
	f, err := mem.Open("f")
	if err != nil {
		t.Fatal(err)
	}
	buf := make([]byte, 16)
	n, _ := f.ReadAt(buf, 0)
	return string(buf[:n])
}

func TestEffectsOfAFailedWriteOrSync(t *testing.T) {
	injected := faultfs.ErrInjected
	for name, c := range map[string]struct {
		hook                      faultfs.Hook
		visible, durable, retried string
	}{
		"write refused": {failing(faultfs.Write, injected), "", "", ""},
		"write short":   {failing(faultfs.Write, faultfs.Short(injected)), "ab", "ab", "ab"},
		"write landed":  {failing(faultfs.Write, faultfs.Landed(injected)), "abcd", "abcd", "abcd"},
		"sync refused":  {failing(faultfs.Sync, injected), "abcd", "", "abcd"},
		"sync landed":   {failing(faultfs.Sync, faultfs.Landed(injected)), "abcd", "abcd", "abcd"},
		"sync lost":     {failing(faultfs.Sync, faultfs.Lost(injected)), "abcd", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			mem := vfs.NewMem()
			fsys := faultfs.New(mem, c.hook)
			f, err := fsys.Create("f")
			if err := errors.Join(err, fsys.SyncDir(".")); err != nil {
				t.Fatal(err)
			}
			_, err = f.WriteAt([]byte("abcd"), 0)
			if err := errors.Join(err, f.Sync()); !errors.Is(err, injected) {
				t.Fatalf("got error %v", err)
			}
			visible, durable := content(t, mem), content(t, mem.Crash())
			fsys.SetHook(nil)
			if err := f.Sync(); err != nil {
				t.Fatal(err)
			}
			if retried := content(t, mem.Crash()); visible != c.visible || durable != c.durable || retried != c.retried {
				t.Fatalf("visible %q, durable %q, after another sync %q", visible, durable, retried)
			}
		})
	}
}

func TestFailuresLeakNoFile(t *testing.T) {
	mem := vfs.NewMem()
	fsys := faultfs.New(mem, failing(faultfs.Create, faultfs.Landed(vfs.ErrNoSpace)))
	if _, err := fsys.Create("f"); !errors.Is(err, vfs.ErrNoSpace) {
		t.Fatalf("got error %v", err)
	}
	fsys.SetHook(failing(faultfs.Close, faultfs.ErrInjected))
	f, err := fsys.Open("f")
	if err != nil {
		t.Fatal(err)
	}
	if err := f.Close(); err == nil || mem.OpenFiles() != 0 {
		t.Fatalf("Close = %v, leaving %d open", err, mem.OpenFiles())
	}
}
