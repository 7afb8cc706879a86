package manifest_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/state/manifest"
	"github.com/ebbdb/ebb/internal/testkit/faultfs"
	"github.com/ebbdb/ebb/vfs"
)

const goldenJournal = "testdata/journal.golden"

var updateJournal = flag.Bool("update-journal", false, "rewrite the journal's golden file")

// A textJournal's state is the concatenation of its records.
type textJournal struct {
	*manifest.Journal
	text string
}

func (j *textJournal) add(s string) error {
	err := j.Append([]byte(s), func() []byte { return []byte(j.text + s) })
	if err == nil {
		j.text += s
	}
	return err
}

func journalText(fsys vfs.FS) (string, error) {
	records, err := manifest.ReadJournal(fsys, ".")
	return string(bytes.Join(records, nil)), err
}

// journalOf returns the file that holds some records.
func journalOf(t testing.TB, records ...string) []byte {
	mem := vfs.NewMem()
	j := textJournal{Journal: manifest.NewJournal(mem, ".")}
	for _, r := range records {
		if err := j.add(r); err != nil {
			t.Fatal(err)
		}
	}
	f, err := mem.Crash().Open(manifest.JournalName)
	if err != nil {
		t.Fatal(err)
	}
	data, _ := io.ReadAll(io.NewSectionReader(f, 0, 1<<20))
	return data
}

func textOfJournalFile(data []byte) (string, error) {
	mem := vfs.NewMem()
	f, _ := mem.Create(manifest.JournalName)
	_, _ = f.WriteAt(data, 0)
	return journalText(mem)
}

// The golden file is the example in docs/formats/manifest.md.
func TestJournalGoldenFile(t *testing.T) {
	got := journalOf(t, "ebb", "flow")
	if *updateJournal {
		_ = os.WriteFile(goldenJournal, got, 0o666)
	}
	want, err := os.ReadFile(goldenJournal)
	if err != nil || !bytes.Equal(got, want) || !bytes.Equal(withJournalChecksums(got), want) {
		t.Fatalf("wrote\n%x, want\n%x (%v)", got, want, err)
	}
	want[8]++
	if _, err := textOfJournalFile(withJournalChecksums(want)); !errors.Is(err, fault.ErrVersion) {
		t.Fatalf("a newer version gave %v", err)
	}
}

func TestJournalDamageNeverGivesAWrongAnswer(t *testing.T) {
	records := []string{"snapshot", "one", "", "three"}
	for n := 1; n <= len(records); n++ {
		data, want := journalOf(t, records[:n]...), strings.Join(records[:n], "")
		for at := range data {
			if got, err := textOfJournalFile(data[:at]); !errors.Is(err, fault.ErrCorrupt) {
				t.Fatalf("cut at %d: %q, %v", at, got, err)
			}
			for bit := range 8 {
				data[at] ^= 1 << bit
				if got, err := textOfJournalFile(data); !errors.Is(err, fault.ErrCorrupt) && (err != nil || got != want) {
					t.Fatalf("flip at %d: %q, %v", at, got, err)
				}
				data[at] ^= 1 << bit
			}
		}
	}
}

func TestJournalSurvivesACrashAfterEveryFault(t *testing.T) {
	injected := faultfs.ErrInjected
	for _, failure := range []error{injected, faultfs.Landed(injected), faultfs.Short(injected), faultfs.Lost(injected)} {
		for n := 0; crashJournal(t, n, failure); n++ {
		}
	}
}

// crashJournal fails the nth operation, if there is one, and crashes before each.
func crashJournal(t *testing.T, n int, failure error) bool {
	mem := vfs.NewMem()
	allowed := []string{""}
	seed := uint64(n) << 32
	verify := func() {
		for range 12 {
			seed++
			for _, image := range []*vfs.Mem{mem, mem.Crash(), mem.CrashRandomly(seed)} {
				got, err := journalText(image)
				if err != nil && !errors.Is(err, fs.ErrNotExist) || !slices.Contains(allowed, got) {
					t.Fatalf("read %q, %v; want one of %q", got, err, allowed)
				}
			}
		}
	}
	j := textJournal{Journal: manifest.NewJournal(faultfs.New(mem, func(faultfs.Op) error {
		verify()
		if n--; n == -1 {
			return failure
		}
		return nil
	}), ".")}
	for i := range 5 {
		record := fmt.Sprint("record ", i, ";")
		allowed = append(allowed, j.text+record)
		if j.add(record) == nil {
			allowed = []string{j.text}
		}
		verify()
	}
	_ = j.Close()
	if names, _ := mem.List("."); len(names) != 1 || mem.OpenFiles() != 0 || len(allowed) > 2 {
		t.Fatalf("left %v, %d open, and in doubt about %q", names, mem.OpenFiles(), allowed)
	}
	if err := j.add("late"); !errors.Is(err, fault.ErrClosed) {
		t.Fatalf("Append after Close = %v", err)
	}
	return n < 0
}

func TestJournalStaysSmall(t *testing.T) {
	mem := vfs.NewMem()
	j, snapshots := manifest.NewJournal(mem, "."), 0
	for range 1000 {
		err := j.Append(make([]byte, 500), func() []byte { snapshots++; return make([]byte, 2000) })
		if err != nil || mem.Used() > 112<<10 || snapshots > 10 {
			t.Fatalf("%d bytes after %d snapshots, %v", mem.Used(), snapshots, err)
		}
	}
}

// withJournalChecksums returns a journal with its checksums set as the documentation says.
func withJournalChecksums(journal []byte) []byte {
	b := slices.Clone(journal)
	sum := func(from, to int) {
		if to+4 <= len(b) {
			binary.LittleEndian.PutUint32(b[to:], crc32.Checksum(b[from:to], crc32.MakeTable(crc32.Castagnoli)))
		}
	}
	sum(0, 12)
	sum(16, 24)
	sum(28, 36)
	for at := 40; at+4 <= len(b); {
		end := at + 4 + int(binary.LittleEndian.Uint32(b[at:]))
		sum(at, end)
		at = end + 4
	}
	return b
}

func FuzzReadJournal(f *testing.F) {
	f.Add(journalOf(f, "ebb", "", "flow"))
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := textOfJournalFile(withJournalChecksums(data))
		if len(text) > len(data) || err != nil && !errors.Is(err, fault.ErrCorrupt) && !errors.Is(err, fault.ErrVersion) {
			t.Fatalf("read %q, %v", text, err)
		}
	})
}
