package commitlog_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/store/commitlog"
	"github.com/ebbdb/ebb/internal/testkit/faultfs"
	"github.com/ebbdb/ebb/vfs"
)

// sample is a cleanly closed log of several segments.
type sample struct {
	mem     *vfs.Mem
	records []string
	ends    []commitlog.Position
	last    uint32
}

func newSample(t *testing.T) sample {
	s := sample{mem: vfs.NewMem()}
	log := open(t, s.mem, 250)
	s.records, s.ends = fill(t, log, 14)
	s.last = log.End().Segment()
	check(t, log.Close())
	return s
}

// recordAt returns the index and start of the record that holds a byte, or -1.
func (s sample) recordAt(segment uint32, at int) (index, start int) {
	for i, end := range s.ends {
		start := offset(end) - len(s.records[i]) - frameHeaderSize
		if end.Segment() == segment && start <= at && at < offset(end) {
			return i, start
		}
	}
	return -1, 0
}

func salvage(t *testing.T, fsys vfs.FS, from commitlog.Position) (records []string, losses []error) {
	t.Helper()
	opts := commitlog.ReplayOptions{SkipDamage: func(loss error) { losses = append(losses, loss) }}
	_, err := commitlog.Replay(fsys, dir, from, opts, collect(&records))
	check(t, err)
	return records, losses
}

func TestEveryFlippedByteIsLocatedAndCanBeSkipped(t *testing.T) {
	s := newSample(t)
	for segment := uint32(1); segment <= s.last; segment++ {
		name := segmentName(segment)
		for at := range readFile(t, s.mem, name) {
			mem := s.mem.Crash()
			flip(t, mem, name, at)
			index, start := s.recordAt(segment, at)
			if index < 0 && at >= segmentHeaderSize { // a seal, a mark or zeros
				wantRecords(t, mem, s.records...)
				continue
			}
			_, _, err := replay(mem, 0)
			if wantCorruption(t, err, name) != int64(start) {
				t.Fatalf("flip at %d: %v", at, err)
			}
			want := slices.Clone(s.records)
			if index >= 0 {
				want = slices.Delete(want, index, index+1)
			}
			if got, losses := salvage(t, mem, 0); !slices.Equal(got, want) || len(losses) != 1 {
				t.Fatalf("flip at %d of %s: salvaged %q, losing %v", at, name, got, losses)
			}
		}
	}
}

func TestEveryCut(t *testing.T) {
	s := newSample(t)
	for segment := uint32(1); segment <= s.last; segment++ {
		name := segmentName(segment)
		data := readFile(t, s.mem, name)
		for size := range data {
			mem := s.mem.Crash()
			writeFile(t, mem, name, data[:size])
			whole, _ := slices.BinarySearch(s.ends, commitlog.Position(segment)<<32+commitlog.Position(size)+1)
			switch {
			case segment == s.last:
				wantRecords(t, mem, s.records[:whole]...)
				check(t, commit(t, open(t, mem, 0), "new"))
				wantRecords(t, mem, append(s.records[:whole:whole], "new")...)
			case s.ends[whole].Segment() > segment: // only the seal is gone
				wantRecords(t, mem, s.records...)
			default:
				_, _, err := replay(mem, 0)
				wantCorruption(t, err, name)
			}
		}
	}
}

func TestACutBeforeTheStartIsNotATornTail(t *testing.T) {
	s := newSample(t)
	name, from := segmentName(s.last), slices.Max(s.ends)
	for _, size := range []int{0, offset(from) - 1} {
		mem := s.mem.Crash()
		writeFile(t, mem, name, readFile(t, mem, name)[:size])
		_, _, err := replay(mem, from)
		wantCorruption(t, err, name)
	}
}

func TestEveryMissingSegmentIsNamed(t *testing.T) {
	s := newSample(t)
	for segment := uint32(1); segment <= s.last; segment++ {
		mem := s.mem.Crash()
		check(t, mem.Remove(segmentName(segment)))
		_, _, err := replay(mem, s.ends[0])
		wantCorruption(t, err, segmentName(segment))

		var want []string
		for i, end := range s.ends {
			if end.Segment() != segment {
				want = append(want, s.records[i])
			}
		}
		if got, losses := salvage(t, mem, s.ends[0]); !slices.Equal(got, want) || len(losses) != 1 {
			t.Fatalf("without segment %d: salvaged %q, losing %v", segment, got, losses)
		}
	}
	_, _, err := replay(vfs.NewMem(), s.ends[0])
	wantCorruption(t, err, segmentName(1))
}

func TestTheLastCommitOfAKilledProcessIsCovered(t *testing.T) {
	mem := vfs.NewMem()
	_, ends := fill(t, open(t, mem, 0), 20)
	flip(t, mem, segmentName(1), offset(ends[19])-1)
	_, _, err := replay(mem, 0)
	wantCorruption(t, err, segmentName(1))
}

func TestALogStoredInATornRecordIsNotEvidence(t *testing.T) {
	s := newSample(t)
	mem := vfs.NewMem()
	log := open(t, mem, 0)
	log.Append(append(readFile(t, s.mem, segmentName(s.last)), make([]byte, 300<<10)...))
	check(t, log.Spill())
	flip(t, mem, segmentName(1), segmentHeaderSize)
	wantRecords(t, mem)
}

func TestAFailedReadIsNotATornTail(t *testing.T) {
	s := newSample(t)
	for n := 0; ; n++ {
		left := n
		got, _, err := replay(faultfs.New(s.mem, func(op faultfs.Op) error {
			if left--; left == -1 && op.Kind != faultfs.Close {
				return faultfs.ErrInjected
			}
			return nil
		}), 0)
		if !errors.Is(err, faultfs.ErrInjected) && (err != nil || !slices.Equal(got, s.records)) {
			t.Fatalf("operation %d: replayed %q, %v", n, got, err)
		}
		if left >= 0 {
			break
		}
	}
	if s.mem.OpenFiles() != 0 {
		t.Fatalf("%d files are open", s.mem.OpenFiles())
	}
}

func TestReadSegment(t *testing.T) {
	s := newSample(t)
	var got []string
	for segment := uint32(1); segment <= s.last; segment++ {
		check(t, s.mem.Rename(segmentName(segment), "copy"))
		check(t, commitlog.ReadSegment(s.mem, "copy", commitlog.ReplayOptions{}, collect(&got)))
	}
	if !slices.Equal(got, s.records) {
		t.Fatalf("read %q", got)
	}
	flip(t, s.mem, "copy", segmentHeaderSize)
	wantCorruption(t, commitlog.ReadSegment(s.mem, "copy", commitlog.ReplayOptions{}, collect(&got)), "copy")
}
