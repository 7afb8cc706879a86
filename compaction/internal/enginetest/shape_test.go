package enginetest

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/lcs"
	"github.com/ebbdb/ebb/compaction/stcs"
	"github.com/ebbdb/ebb/compaction/twcs"
)

const (
	smallLevels = "sstable_size_in_mb=1 fanout_size=2"
	hourly      = "compaction_window_unit=HOURS"
	hour        = int64(time.Hour / time.Microsecond)
)

func (f *fixture) wantRows(want ...int64) {
	f.Helper()
	var got []int64
	for _, file := range f.files() {
		got = append(got, file.Rows)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		f.Errorf("the files have %v rows, want %v", got, want)
	}
}

func (f *fixture) wantLevels(deepest int) {
	f.Helper()
	levels := map[int][]compaction.SSTable{}
	for _, file := range f.files() {
		overlaps := slices.ContainsFunc(levels[file.Level], func(g compaction.SSTable) bool { return g.Overlaps(file.MinToken, file.MaxToken) })
		if file.Level > 0 && (overlaps || file.Bytes > 1<<20+128<<10) {
			f.Errorf("file %d in level %d has %d bytes; overlap is %v", file.ID, file.Level, file.Bytes, overlaps)
		}
		levels[file.Level] = append(levels[file.Level], file)
	}
	for n, files := range levels {
		if bytes := compaction.TotalBytes(files); bytes > 1<<20<<max(n, 1) {
			f.Errorf("level %d has %d bytes", n, bytes)
		}
	}
	if len(levels[0]) >= 4 || len(levels[deepest]) == 0 {
		f.Errorf("level 0 has %d files, and level %d has %d", len(levels[0]), deepest, len(levels[deepest]))
	}
}

func (f *fixture) wantOneFilePerWindow(windows int) {
	f.Helper()
	files, seen := f.files(), map[int64]bool{}
	for _, file := range files {
		if seen[file.MinTimestamp/hour] = true; file.MinTimestamp/hour != file.MaxTimestamp/hour {
			f.Errorf("file %d spans windows", file.ID)
		}
	}
	if len(files) != windows || len(seen) != windows {
		f.Errorf("%d files in %d windows, want %d", len(files), len(seen), windows)
	}
}

func TestSizeTieredMakesTiers(t *testing.T) {
	f := newFixture(t, nil, stcs.Class, "min_sstable_size=0")
	f.flush(16+2*4+3, 20)
	f.wantRows(20, 20, 20, 80, 80, 320)
	f.must(f.table.Compact(t.Context()))
	f.wantRows(540)
}

func TestLevelsAreDisjointAndWithinSize(t *testing.T) {
	f := newFixture(t, nil, lcs.Class, smallLevels)
	f.flush(24, 400)
	f.wantLevels(3)
	f.must(f.table.Compact(t.Context()))
	f.wantLevels(4)
}

func TestClosedWindowsHaveOneFileDespiteStrayTimestamps(t *testing.T) {
	f := newFixture(t, nil, twcs.Class, hourly)
	start := f.now.Load()
	f.write(1, math.MaxInt64-1)
	for range 6 * 6 {
		f.write(1, start)
		f.flush(1, 20)
		f.wait(10 * time.Minute)
	}
	f.wait(time.Hour)
	f.wantRows(1, 120, 120, 120, 120, 120, 120+36)
	f.wantOneFilePerWindow(7)
	f.must(f.table.Compact(t.Context()))
	f.wantOneFilePerWindow(7)
}

func TestStrategiesSwitchOnline(t *testing.T) {
	f := newFixture(t, nil, stcs.Class, "enabled=false")
	for range 100 { // more windows than one merge keeps apart
		f.write(40, f.now.Add(hour)-hour)
	}
	f.flush(5, 1)
	f.wait(time.Hour)
	f.wantRows(1, 1, 1, 1, 4001)
	f.use("org.apache.cassandra.db.compaction."+lcs.Class, smallLevels)
	f.wantLevels(2)
	f.use(twcs.Class, hourly)
	f.wait(time.Hour)
	f.wantOneFilePerWindow(101)
	f.use(stcs.Class, "")
	if n, m := len(f.files()), f.table.Metrics(); n > 3 || m.StrategyRefusals+m.StrategyFailures > 0 {
		t.Errorf("%d files, %d refusals and %d failures", n, m.StrategyRefusals, m.StrategyFailures)
	}
}
