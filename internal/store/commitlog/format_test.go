package commitlog_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/store/commitlog"
	"github.com/ebbdb/ebb/vfs"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t testing.TB, segment uint32) []byte {
	return readFile(t, vfs.OS(), filepath.Join("testdata", filepath.Base(segmentName(segment))+".golden"))
}

// The golden files are the example in docs/formats/commitlog.md.
func TestGoldenFiles(t *testing.T) {
	mem := vfs.NewMem()
	log := open(t, mem, 0)
	check(t, commit(t, log, "ebb"))
	log.Roll()
	check(t, errors.Join(commit(t, log, "flow"), log.Close()))
	for segment := uint32(1); segment <= 2; segment++ {
		got := readFile(t, mem, segmentName(segment))
		if *update {
			check(t, os.WriteFile(filepath.Join("testdata", filepath.Base(segmentName(segment))+".golden"), got, 0o666))
		}
		if want := golden(t, segment); !bytes.Equal(got, want) || !bytes.Equal(withChecksums(got, segment), want) {
			t.Errorf("segment %d is\n%x, want\n%x", segment, got, want)
		}
	}
	wantRecords(t, mem, "ebb", "flow")
}

func TestANewerVersionIsRefused(t *testing.T) {
	mem, data := vfs.NewMem(), golden(t, 1)
	data[8]++
	writeFile(t, mem, segmentName(1), withChecksums(data, 1))
	_, _, err := replay(mem, 0)
	wantErr(t, err, fault.ErrVersion)
}

// withChecksums returns a segment with its checksums set as the documentation says.
func withChecksums(segment []byte, number uint32) []byte {
	le, table, b := binary.LittleEndian, crc32.MakeTable(crc32.Castagnoli), slices.Clone(segment)
	if len(b) >= segmentHeaderSize {
		le.PutUint32(b[24:], crc32.Checksum(b[:24], table))
	}
	for at := segmentHeaderSize; at+frameHeaderSize <= len(b); {
		frame := b[at:]
		size := min(frameHeaderSize+int(le.Uint32(frame[4:])&(1<<28-1)), len(frame))
		le.PutUint32(frame[16:], crc32.Checksum(frame[frameHeaderSize:size], table))
		le.PutUint32(frame, crc32.Checksum(frame[4:frameHeaderSize], table)^number^uint32(at))
		at += size
	}
	return b
}

func FuzzReplay(f *testing.F) {
	f.Add(golden(f, 1), golden(f, 2), uint64(0), false)
	f.Add(golden(f, 1)[:40], golden(f, 2), uint64(1<<32|28), true)
	f.Fuzz(func(t *testing.T, first, second []byte, from uint64, skip bool) {
		mem := vfs.NewMem()
		writeFile(t, mem, segmentName(1), withChecksums(first, 1))
		writeFile(t, mem, segmentName(2), withChecksums(second, 2))
		var opts commitlog.ReplayOptions
		if skip {
			opts.SkipDamage = func(loss error) { wantErr(t, loss, fault.ErrCorrupt) }
		}
		var last commitlog.Position
		next, err := commitlog.Replay(mem, dir, commitlog.Position(from), opts, func(end commitlog.Position, _ []byte) error {
			if end <= last {
				t.Fatalf("%v follows %v", end, last)
			}
			last = end
			return nil
		})
		switch {
		case errors.Is(err, fault.ErrVersion), errors.Is(err, fault.ErrCorrupt) && !skip:
		case err != nil || next < last:
			t.Fatalf("replay reached %v and returned %v, %v", last, next, err)
		}
	})
}
