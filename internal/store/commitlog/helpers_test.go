package commitlog_test

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/store/commitlog"
	"github.com/ebbdb/ebb/internal/testkit/faultfs"
	"github.com/ebbdb/ebb/vfs"
)

const (
	dir               = "log"
	segmentHeaderSize = 28
	frameHeaderSize   = 20
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func segmentName(number uint32) string { return filepath.Join(dir, fmt.Sprintf("%010d.log", number)) }
func offset(p commitlog.Position) int  { return int(uint32(p)) }
func record(i int) string              { return fmt.Sprint("record ", i, strings.Repeat(".", i*7%30)) }

func collect(records *[]string) commitlog.Visitor {
	return func(_ commitlog.Position, record []byte) error {
		*records = append(*records, string(record))
		return nil
	}
}

func replay(fsys vfs.FS, from commitlog.Position) (records []string, next commitlog.Position, err error) {
	next, err = commitlog.Replay(fsys, dir, from, commitlog.ReplayOptions{}, collect(&records))
	return records, next, err
}

func wantRecords(t testing.TB, fsys vfs.FS, want ...string) {
	t.Helper()
	got, _, err := replay(fsys, 0)
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("replayed %q, %v; want %q", got, err, want)
	}
}

func open(t testing.TB, fsys vfs.FS, segmentSize int64) *commitlog.Log {
	t.Helper()
	_, next, err := replay(fsys, 0)
	check(t, err)
	log, err := commitlog.Open(fsys, dir, next, commitlog.Options{SegmentSize: segmentSize})
	check(t, err)
	return log
}

func commit(t testing.TB, log *commitlog.Log, record string) error {
	return log.Sync(t.Context(), log.Append([]byte(record)))
}

// fill commits n records one at a time.
func fill(t testing.TB, log *commitlog.Log, n int) (records []string, ends []commitlog.Position) {
	t.Helper()
	for i := range n {
		check(t, commit(t, log, record(i)))
		records, ends = append(records, record(i)), append(ends, log.End())
	}
	return records, ends
}

func readFile(t testing.TB, fsys vfs.FS, name string) []byte {
	t.Helper()
	f, err := fsys.Open(name)
	check(t, err)
	data, err := io.ReadAll(io.NewSectionReader(f, 0, 1<<40))
	check(t, errors.Join(err, f.Close()))
	return data
}

func writeFile(t testing.TB, fsys vfs.FS, name string, data []byte) {
	t.Helper()
	check(t, fsys.MkdirAll(dir))
	f, err := fsys.Create(name)
	check(t, err)
	_, err = f.WriteAt(data, 0)
	check(t, errors.Join(err, f.Close()))
}

func flip(t testing.TB, fsys vfs.FS, name string, at int) {
	t.Helper()
	data := readFile(t, fsys, name)
	data[at] ^= 1 << (at % 8)
	writeFile(t, fsys, name, data)
}

func wantCorruption(t testing.TB, err error, name string) (offset int64) {
	t.Helper()
	c, ok := errors.AsType[*fault.Corruption](err)
	if !ok || c.File != name {
		t.Fatalf("got error %v, want corruption of %s", err, name)
	}
	return c.Offset
}

func failing(kind faultfs.Kind, err error) faultfs.Hook {
	return func(op faultfs.Op) error {
		if op.Kind == kind {
			return err
		}
		return nil
	}
}
