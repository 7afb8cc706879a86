package ebb_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/vfs"
)

// mayMount reports whether the test is in a mount namespace of its own. If not, it runs the test again
// in one, or skips it where the system allows none.
func mayMount(t *testing.T) bool {
	const marker = "EBB_TEST_OWN_MOUNTS"
	if os.Getenv(marker) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), marker+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		t.Fatalf("%v\n%s", err, out)
	} else if err != nil {
		t.Skipf("no namespace for mounts: %v", err)
	}
	return false
}

func mountSmallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", smallDisk)); err != nil {
		t.Skipf("cannot mount: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

func TestDeletingDataRevivesAFullDatabaseOnARealDisk(t *testing.T) {
	if mayMount(t) {
		testRevival(t, func(t *testing.T) (vfs.FS, string) { return vfs.OS(), filepath.Join(mountSmallDisk(t), "db") })
	}
}

func TestReserveFollowsTheTablesToAnotherDisk(t *testing.T) {
	if !mayMount(t) {
		return
	}
	d := &tightDB{T: t, fs: vfs.OS(), dir: t.TempDir()}
	d.must(os.Symlink(mountSmallDisk(t), filepath.Join(d.dir, "tables")))
	d.open()
	defer func() { d.must(d.Close()) }()
	d.fill()
	waysToFreeSpace["delete and purge"](d)
	if rows := d.fill(); rows < 64 {
		t.Errorf("only %d rows fitted after the purge", rows)
	}
	d.must(d.Backup(t.Context(), t.TempDir()))
}

func TestReadOnlyMountOpensWithoutALockFile(t *testing.T) {
	if !mayMount(t) {
		return
	}
	type wrapper struct{ vfs.FS }
	d := &tightDB{T: t, fs: vfs.OS(), dir: mountSmallDisk(t)}
	d.open()
	d.must(d.put(d.table("small"), 1))
	d.must(d.Close())
	d.must(os.Remove(filepath.Join(d.dir, "LOCK")))
	d.must(syscall.Mount("", d.dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	for _, fs := range []vfs.FS{vfs.OS(), wrapper{vfs.OS()}} {
		db, err := ebb.Open(d.dir, ebb.WithFS(fs), ebb.WithReadOnly())
		d.must(err)
		d.must(errors.Join(db.Verify(t.Context()), db.Close()))
	}
}

func TestOpenFilesStayWithinTheLimitOfTheProcess(t *testing.T) {
	if !mayMount(t) { // It needs a process of its own.
		return
	}
	d := &tightDB{T: t, fs: vfs.OS(), dir: mountSmallDisk(t), opts: []ebb.Option{ebb.WithCacheSize(0)}}
	d.must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 48, Max: 48}))
	d.open()
	defer func() { d.must(d.Close()) }()
	table := d.table("small")
	d.must(table.Alter(t.Context(), ebb.Compaction("SizeTieredCompactionStrategy", map[string]string{"enabled": "false"})))
	for p := range int32(80) {
		d.must(errors.Join(d.put(table, p), table.Flush(t.Context())))
	}
	for _, err := range table.Scan().Rows(t.Context()) {
		d.must(err)
	}
	d.must(table.Compact(t.Context()))
}
