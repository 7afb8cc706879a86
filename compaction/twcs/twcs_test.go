package twcs_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/compaction/twcs"
)

const hour = int64(time.Hour / time.Microsecond)

// now is in the middle of window 1000.
var now = time.UnixMicro(1000*hour + hour/2)

func file(id uint64, window, bytes int64, tag string) compaction.SSTable {
	return compaction.SSTable{ID: id, Bytes: bytes, Tag: tag, MinTimestamp: window * hour, MaxTimestamp: window*hour + 1, Created: now}
}

func ask(t *testing.T, at time.Time, files ...compaction.SSTable) (compaction.Answer, string) {
	t.Helper()
	answer, err := twcs.Strategy{}.Plan(t.Context(), compaction.View{
		Now: at, FreeDisk: 1 << 40, SSTables: files, Options: map[string]string{"compaction_window_unit": "HOURS"},
	})
	if err != nil {
		t.Fatal(err)
	}
	var inputs [][]uint64
	for _, p := range answer.Plans {
		inputs = append(inputs, p.Inputs)
	}
	return answer, fmt.Sprint(inputs)
}

func TestWindowIsMergedWhenItCloses(t *testing.T) {
	files := []compaction.SSTable{file(1, 1000, 1, ""), file(2, 1000, 1000, ""), file(3, math.MaxInt64/hour-1, 1, "")}
	answer, inputs := ask(t, now, files...)
	if inputs != "[]" || answer.AskAgain.UnixMicro() != 1001*hour {
		t.Fatalf("while open, beside a file far in the future: %+v", answer)
	}
	if _, inputs = ask(t, answer.AskAgain, files...); inputs != "[[1 2]]" {
		t.Errorf("once closed: merges %s", inputs)
	}
}

func TestLateDataWaitsUntilItIsLargeOrStops(t *testing.T) {
	merged := file(1, 900, 1000, "closed")
	answer, inputs := ask(t, now, merged, file(2, 900, 10, ""))
	if inputs != "[]" {
		t.Fatalf("a stray write rewrites the window: %s", inputs)
	}
	if _, inputs = ask(t, answer.AskAgain, merged, file(2, 900, 10, "")); inputs != "[[2 1]]" {
		t.Errorf("once quiet: merges %s", inputs)
	}
	if _, inputs = ask(t, now, merged, file(2, 900, 500, "")); inputs != "[[2 1]]" {
		t.Errorf("once large: merges %s", inputs)
	}
}

func TestFileOfManyWindowsIsSplitInStages(t *testing.T) {
	for _, newest := range []int64{63 * hour, 64 * hour, 999 * hour, math.MaxInt64} {
		for _, oldest := range []int64{0, math.MinInt64} {
			answer, _ := ask(t, now, compaction.SSTable{ID: 1, MinTimestamp: oldest, MaxTimestamp: newest})
			cut := answer.Plans[0].Cut
			if parts := cut.WindowOf(newest) - cut.WindowOf(oldest) + 1; cut.Window%hour != 0 || parts < 2 || parts > compaction.MaxCutFiles {
				t.Errorf("from %d to %d: a window of %d makes %d parts", oldest, newest, cut.Window, parts)
			}
		}
	}
}
