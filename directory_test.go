//go:build unix

package ebb_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/internal/testkit/faultfs"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

// realDB opens a database on the real file system, and flushes row 1 of ks.small.
func realDB(t *testing.T, dir string) *tightDB {
	d := &tightDB{T: t, fs: vfs.OS(), dir: dir}
	d.open()
	t.Cleanup(func() { _ = d.Close() }) // Most tests have closed it.
	d.must(errors.Join(d.put(d.table("small"), 1), d.Flush(t.Context())))
	return d
}

// exercise makes the database use every folder, and leaves rows 1 and 2.
func (d *tightDB) exercise() {
	d.Helper()
	ctx, table := d.Context(), d.table("small")
	d.must(table.Alter(ctx, ebb.Configure(func(o *schema.Options) { o.CDC = true })))
	d.must(errors.Join(d.put(table, 2), d.Compact(ctx), d.Purge(ctx), d.Verify(ctx)))
}

func (d *tightDB) reopenHas(dir string, want ...int32) {
	d.Helper()
	d.dir = dir
	d.open()
	d.must(d.Verify(d.Context()))
	for p := range int32(4) {
		if d.has("small", p) != slices.Contains(want, p) {
			d.Errorf("%s is wrong about row %d", dir, p)
		}
	}
	d.must(d.Close())
}

func TestOpenDatabaseKeepsToItsDirectory(t *testing.T) {
	// Each leaves the database in its first result, and the path "data" leading to its second.
	for name, move := range map[string]func(*tightDB) (own, other string){
		"working directory changed": func(d *tightDB) (string, string) {
			d.Chdir("elsewhere")
			return "../real", "data"
		},
		"renamed": func(d *tightDB) (string, string) {
			d.must(errors.Join(os.Rename("real", "moved"), os.Rename("elsewhere/data", "real")))
			return "moved", "real"
		},
		"link pointed elsewhere": func(d *tightDB) (string, string) {
			d.must(errors.Join(os.Remove("data"), os.Symlink("elsewhere/data", "data")))
			return "real", "elsewhere/data"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			bystander := realDB(t, "elsewhere/data")
			bystander.must(errors.Join(bystander.put(bystander.table("small"), 3), bystander.Close()))
			bystander.must(errors.Join(os.Mkdir("real", 0o777), os.Symlink("real", "data")))
			d := realDB(t, "data")
			own, other := move(d)
			d.exercise()
			if err := d.Backup(t.Context(), own+"/tables/backup"); !errors.Is(err, ebb.ErrInvalid) {
				t.Errorf("a backup into its own folder gave %v", err)
			}
			d.must(errors.Join(d.Backup(t.Context(), "backup"), d.Close()))
			d.reopenHas(own, 1, 2)
			d.reopenHas("backup", 1, 2)
			d.reopenHas(other, 1, 3)
		})
	}
}

func TestFilesAndFoldersMayBeLinksToAnotherDisk(t *testing.T) {
	type wrapper struct{ vfs.FS }
	for _, part := range []string{"tables", "log", "tables/*.sst"} {
		for _, fsys := range []vfs.FS{vfs.OS(), wrapper{vfs.OS()}} {
			t.Run(part, func(t *testing.T) {
				t.Chdir(t.TempDir())
				d := realDB(t, "data")
				d.must(d.Close())
				names, err := filepath.Glob("data/" + part)
				d.must(err)
				target := strings.Repeat("../", strings.Count(names[0], "/")) + "apart"
				d.must(errors.Join(os.Rename(names[0], "apart"), os.Symlink(target, names[0])))
				d.fs = fsys
				d.open()
				if fsys == vfs.OS() {
					d.dir = "moved"
					d.must(os.Rename("data", d.dir))
				}
				d.must(d.Backup(t.Context(), "deep/in/backup"))
				d.exercise()
				d.must(d.Close())
				d.reopenHas(d.dir, 1, 2)
				d.must(os.RemoveAll("apart"))
				d.reopenHas("deep/in/backup", 1)
			})
		}
	}
}

func TestErrorsNameFilesByThePathThatWasOpened(t *testing.T) {
	t.Chdir(t.TempDir())
	d := realDB(t, "data")
	name := filepath.Join("data", "tables", d.table("small").Metrics().Files[0].Name)
	d.must(os.Remove(name))
	if err := d.Verify(t.Context()); !errors.Is(err, ebb.ErrCorrupt) || !strings.Contains(err.Error(), name) {
		t.Errorf("without %s: %v", name, err)
	}
}

func listAll(t *testing.T, dir string) (names []string) {
	err := filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func TestAnotherProgramsDirectoryIsLeftAlone(t *testing.T) {
	for _, name := range []string{"log/app.txt", "log/1.log", "tables/users.csv", "tables/000001.sst", "log", "MANIFEST", "RESERVE"} {
		dir := t.TempDir()
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte("text"), 0o666)); err != nil {
			t.Fatal(err)
		}
		before := listAll(t, dir)
		for _, mode := range []ebb.Option{nil, ebb.WithReadOnly()} {
			_, err := ebb.Open(dir, mode)
			if err == nil || errors.Is(err, ebb.ErrCorrupt) || !strings.Contains(err.Error(), "no Ebb database") {
				t.Errorf("with only %s: %v", name, err)
			}
		}
		if after := listAll(t, dir); !slices.Equal(before, after) {
			t.Errorf("%q became %q", before, after)
		}
	}
}

func TestNewDatabaseMayHaveAFreshDiskForItsTables(t *testing.T) {
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, "tables", "lost+found"), 0o777); err != nil {
		t.Fatal(err)
	}
	d := realDB(t, dir)
	d.exercise()
	d.must(d.Close())
}

func TestDatabaseThatLostItsManifestIsDamaged(t *testing.T) {
	for _, alsoLost := range []string{"LOCK", "log", "tables"} {
		d := realDB(t, t.TempDir())
		d.must(errors.Join(d.Close(), os.Remove(filepath.Join(d.dir, "MANIFEST")), os.RemoveAll(filepath.Join(d.dir, alsoLost))))
		for _, mode := range []ebb.Option{nil, ebb.WithReadOnly()} {
			if _, err := ebb.Open(d.dir, mode); !errors.Is(err, ebb.ErrCorrupt) {
				t.Errorf("without %s too: %v", alsoLost, err)
			}
		}
	}
}

func TestReaderCreatesNoLockFileAndStillKeepsWritersOut(t *testing.T) {
	d := realDB(t, t.TempDir())
	d.must(errors.Join(d.Close(), os.Remove(filepath.Join(d.dir, "LOCK"))))
	before := listAll(t, d.dir)
	reader, err := ebb.Open(d.dir, ebb.WithReadOnly())
	d.must(err)
	if _, err := ebb.Open(d.dir); !errors.Is(err, ebb.ErrLocked) {
		t.Errorf("a writer got %v", err)
	}
	if after := listAll(t, d.dir); !slices.Equal(before, after) {
		t.Errorf("%q became %q", before, after)
	}
	d.must(reader.Close())
	d.reopenHas(d.dir, 1)
}

func TestLongWorkEndsWithItsContext(t *testing.T) {
	r := newRig(t, ebb.WithCacheSize(0))
	tb := r.create("t", uncompressed(1))
	for c := range 3 {
		tb.bulk(2000, func(b *ebb.Batch, table *ebb.Table, p int) { b.Insert(table, rigRow(p, c, filler("v", 200))...) })
		tb.delete(c, 0)
		tb.flush()
	}
	// cancelAt ends the context at the first operation of a kind, and counts those that follow.
	cancelAt := func(kind faultfs.Kind, touches func(faultfs.Op) bool) (context.Context, *int) {
		ctx, cancel := context.WithCancel(t.Context())
		count := new(int)
		r.fs.SetHook(func(op faultfs.Op) error {
			if op.Kind == kind && touches(op) {
				cancel()
				*count++
			}
			return nil
		})
		return ctx, count
	}
	for name, work := range map[string]func(context.Context) error{"verify": r.db.Verify, "compact": r.db.Compact, "purge": r.db.Purge} {
		ctx, reads := cancelAt(faultfs.Read, touchesTables)
		if err := work(ctx); !errors.Is(err, context.Canceled) || *reads > 200 {
			t.Errorf("%s gave %v after %d more reads", name, err, *reads)
		}
	}
	ctx, links := cancelAt(faultfs.Link, touchesTables)
	if err := r.db.Backup(ctx, "backup"); !errors.Is(err, context.Canceled) || *links > 1 {
		t.Errorf("the backup gave %v after %d links", err, *links)
	}

	tb.insert(-1, 0, "in the log")
	image := r.powerCut()
	r.fs = faultfs.New(image, nil)
	ctx, _ = cancelAt(faultfs.Read, touchesLog)
	_, err := ebb.OpenContext(ctx, rigDir, ebb.WithFS(r.fs))
	r.refuses(err, context.Canceled)
	r.open(image)
	tb.counts(3*2000 - 3 + 1)
}
