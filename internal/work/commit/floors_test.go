package commit

import "testing"

func TestTimestampsRiseWithinAPartitionAndPushNoOther(t *testing.T) {
	f := floors{base: 10}
	for i, step := range []struct {
		tokens      []int64
		clock, want int64
	}{
		{[]int64{1}, 5, 11}, // above an earlier run
		{[]int64{1}, 100, 100},
		{[]int64{1}, 100, 101},
		{[]int64{2}, 100, 100},
		{[]int64{1, 2}, 50, 102},
		{[]int64{2}, 50, 103},
	} {
		if got := f.next(step.tokens, step.clock); got != step.want {
			t.Fatalf("step %d: got %d, want %d", i, got, step.want)
		}
	}
}
