package ebb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/state/manifest"
	"github.com/ebbdb/ebb/internal/state/tree"
	"github.com/ebbdb/ebb/internal/store/commitlog"
	"github.com/ebbdb/ebb/internal/work/changes"
	"github.com/ebbdb/ebb/internal/work/read"
	"github.com/ebbdb/ebb/vfs"
)

// Backup makes dir, which must be new or empty, a durable copy of the database at one moment: every
// batch committed before the call, durable or not, and no part of any without the rest. To restore
// it, [Open] it. Writes go on meanwhile, and the database may be read-only.
//
// SSTables are hard links where the file system allows, and otherwise copies. The backup's change
// feeds start empty. After a failure Backup removes what it wrote, and what a crash leaves of an
// unfinished backup does not open.
func (db *DB) Backup(ctx context.Context, dir string) error {
	err := db.call(ctx, func(ctx context.Context) error {
		b := &backup{db: db, fs: db.opts.fs, dir: dir}
		if err := b.claim(); err != nil {
			return err
		}
		if err := errors.Join(b.write(ctx), b.lock.Close()); err != nil {
			return errors.Join(err, b.undo())
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("back up to %s: %w", dir, err)
	}
	return nil
}

// backup is a backup being written.
type backup struct {
	db   *DB
	fs   vfs.FS
	dir  string
	made bool // dir did not exist
	lock io.Closer
}

func (b *backup) path(name string) string { return filepath.Join(b.dir, name) }

// claim locks the directory, which has nothing else in it.
func (b *backup) claim() error {
	if err := b.checkPlace(); err != nil {
		return err
	}
	err := b.checkEmpty()
	if b.made = errors.Is(err, fs.ErrNotExist); b.made {
		err = b.fs.MkdirAll(b.dir)
	}
	if err != nil {
		return err
	}
	if b.lock, err = b.fs.Lock(b.path(lockName), false); err != nil {
		return err
	}
	// Another backup may have been quicker.
	if err := b.checkEmpty(); err != nil {
		return errors.Join(err, b.lock.Close())
	}
	return nil
}

func (b *backup) checkPlace() error {
	if b.dir == "" {
		return invalid("the directory's name is empty")
	}
	dir, dirErr := filepath.Abs(b.dir)
	source, err := filepath.Abs(b.db.dir)
	for _, part := range []string{logDir, tablesDir, feedsDir} {
		if within, err := filepath.Rel(filepath.Join(source, part), dir); err == nil && filepath.IsLocal(within) {
			return invalid("the directory is a part of the database")
		}
	}
	return errors.Join(dirErr, err)
}

func (b *backup) checkEmpty() error {
	names, err := b.fs.List(b.dir)
	if slices.ContainsFunc(names, func(name string) bool { return name != lockName }) {
		return invalid("the directory is not empty: %w", fs.ErrExist)
	}
	return err
}

// write starts with the log and ends with the manifest, since a log with no manifest does not open.
func (b *backup) write(ctx context.Context) error {
	s, err := b.db.Snapshot()
	if err != nil {
		return err
	}
	defer s.Close()
	trees := slices.SortedFunc(maps.Keys(s.versions), func(a, b *tree.Tree) int { return int(a.ID) - int(b.ID) })
	edit := &manifest.Edit{Schema: s.schema, Counters: manifest.Counters{
		LastFile: b.db.registry.NewFileID(), Now: s.now, Timestamp: b.db.pipeline.Floor(),
	}}

	log, err := commitlog.Open(b.fs, b.path(logDir), 0, commitlog.Options{})
	if err != nil {
		return err
	}
	edit.LogStart = log.End()
	for i := 0; i < len(trees) && err == nil; i++ {
		err = logMemtables(ctx, log, s, trees[i], edit.Timestamp)
	}
	if err := errors.Join(err, log.Close(), b.fs.MkdirAll(b.path(tablesDir))); err != nil {
		return err
	}

	for _, t := range trees {
		table, err := b.addTable(ctx, t, s.versions[t])
		if err != nil {
			return err
		}
		edit.Tables = append(edit.Tables, table)
	}
	if err := b.fs.SyncDir(b.path(tablesDir)); err != nil {
		return err
	}
	m := manifest.New(b.fs, b.dir)
	return errors.Join(m.Commit(edit), m.Close())
}

// logMemtables writes what a table's memtables held at the snapshot to a log. Unlike a flush, that
// changes nothing in the database, and takes all tables at the same moment.
func logMemtables(ctx context.Context, log *commitlog.Log, s *Snapshot, t *tree.Tree, floor int64) error {
	v := s.versions[t]
	memory := read.Snapshot{Tree: t, Version: &tree.Version{Table: v.Table, Memtables: v.Memtables}, Seq: s.seq, Now: s.now}
	all := read.Query{Scan: true, Key: row.Key{Token: math.MinInt64}, LastToken: math.MaxInt64}
	for b, err := range changes.Scan(ctx, memory, all, floor) {
		if err != nil {
			return err
		}
		log.Append(b.Bytes())
		if err := log.Spill(); err != nil {
			return err
		}
	}
	return nil
}

// addTable links or copies a table's files, and returns its part of the manifest.
func (b *backup) addTable(ctx context.Context, t *tree.Tree, v *tree.Version) (manifest.TableEdit, error) {
	state, cut := t.Strategy()
	edit := manifest.TableEdit{ID: t.ID, TTLDeletes: t.Counters.TTLDeletes.Load(), Strategy: &manifest.Strategy{
		Class: t.Table().Options.Compaction.Class, State: state, CutBytes: cut.Bytes, CutTokens: cut.Tokens, CutWindow: cut.Window,
	}}
	for _, f := range v.Files {
		from, to := f.Reader.Path(), filepath.Join(b.path(tablesDir), f.Reader.Name())
		if err := ctx.Err(); err != nil {
			return edit, err
		}
		if b.fs.Link(from, to) != nil {
			if err := b.copy(ctx, from, to, f.Bytes); err != nil {
				return edit, err
			}
		}
		edit.Put = append(edit.Put, f.File)
	}
	return edit, nil
}

// copyStep is how many bytes are copied between looks at the context.
const copyStep = 4 << 20

func (b *backup) copy(ctx context.Context, from, to string, size int64) error {
	src, err := b.fs.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	// If the link was made after all, to create its name would empty the database's own file.
	if err := b.remove(to); err != nil {
		return err
	}
	dst, err := b.fs.Create(to)
	if err != nil {
		return err
	}
	in, out := io.NewSectionReader(src, 0, size), io.NewOffsetWriter(dst, 0)
	for left := size; left > 0 && err == nil; left -= copyStep {
		if err = ctx.Err(); err == nil {
			_, err = io.CopyN(out, in, min(left, copyStep))
		}
	}
	if err != nil {
		return errors.Join(fmt.Errorf("copy %s: %w", from, err), dst.Close())
	}
	return errors.Join(dst.Sync(), dst.Close())
}

func (b *backup) remove(name string) error {
	if err := b.fs.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// undo removes an unfinished backup in the opposite order, so that it cannot open at any point.
func (b *backup) undo() error {
	if err := errors.Join(b.remove(b.path(manifest.JournalName)), b.fs.SyncDir(b.dir)); err != nil {
		return err
	}
	for _, dir := range []string{b.path(tablesDir), b.path(logDir)} {
		names, _ := b.fs.List(dir) // if it exists and has files, its removal fails
		for _, name := range append(names, "") {
			if err := b.remove(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	if err := errors.Join(b.remove(b.path(lockName)), b.fs.SyncDir(b.dir)); err != nil || !b.made {
		return err
	}
	return b.remove(b.dir)
}
