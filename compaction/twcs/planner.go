package twcs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ebbdb/ebb/compaction"
)

const (
	// closedTag marks the file into which a window was merged when it closed.
	closedTag = "closed"
	// maxFiles is the number of files past which none is split any more, lest
	// scattered timestamps turn into a file each.
	maxFiles = 2000
	// maxFutureWindows is the number of windows yet to open that are kept apart.
	maxFutureWindows = 64
)

// A planner builds one answer.
type planner struct {
	config
	view    compaction.View
	room    int64
	current int64 // the window that holds now
	answer  compaction.Answer
}

// windowsOf returns the first and last window that f reaches.
func (p *planner) windowsOf(f compaction.SSTable) (first, last int64) {
	return p.cut.WindowOf(f.MinTimestamp), p.cut.WindowOf(f.MaxTimestamp)
}

func (p *planner) add(files []compaction.SSTable, tag string, cut compaction.Cut, reason string) {
	p.answer.Plans = append(p.answer.Plans, compaction.Plan{Inputs: compaction.IDs(files), Tag: tag, Cut: cut, Reason: reason})
}

func (p *planner) askAt(t time.Time) {
	if !t.IsZero() && (p.answer.AskAgain.IsZero() || t.Before(p.answer.AskAgain)) {
		p.answer.AskAgain = t
	}
}

// background plans for each window, the newest first, and then splits files
// that reach into several.
func (p *planner) background() {
	windows := map[int64][]compaction.SSTable{}
	var mixed, future []compaction.SSTable
	for _, f := range p.view.SSTables {
		switch first, last := p.windowsOf(f); {
		case first == last:
			windows[last] = append(windows[last], f)
		case first > p.current:
			future = append(future, f)
		default:
			mixed = append(mixed, f)
		}
	}
	numbers := slices.Sorted(maps.Keys(windows))
	firstFuture, _ := slices.BinarySearch(numbers, p.current+1)
	for i, n := range slices.Backward(numbers) {
		switch {
		case n < p.current:
			p.closed(windows[n])
		case i >= firstFuture+maxFutureWindows:
			future = append(future, windows[n]...)
		default:
			p.open(n, windows[n])
		}
	}
	p.tier(future, "stamped in the future")
	if len(p.view.SSTables) < maxFiles {
		p.split(mixed)
	} else {
		p.tier(mixed, "across windows")
	}
}

// open merges files of similar size in a window that is still being written.
func (p *planner) open(n int64, files []compaction.SSTable) {
	if len(files) > 1 {
		p.askAt(time.Unix((min(n, p.current)+1)*int64(p.width/time.Second), 0))
	}
	p.tier(files, "in an open window")
}

// closed merges a past window into one file. After that, late data is merged
// in only once it has grown large or stopped arriving, so that a trickle of
// stray writes does not rewrite the window again and again.
func (p *planner) closed(files []compaction.SSTable) {
	if len(files) < 2 || slices.ContainsFunc(files, isBusy) {
		return
	}
	slices.SortFunc(files, func(a, b compaction.SSTable) int {
		return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.ID, b.ID))
	})
	late := files[:len(files)-1]
	largest := files[len(files)-1]
	newest := slices.MaxFunc(files, func(a, b compaction.SSTable) int { return a.Created.Compare(b.Created) })
	quiet := newest.Created.Add(p.width)
	if largest.Tag == closedTag && 2*compaction.TotalBytes(late) < largest.Bytes && p.view.Now.Before(quiet) {
		p.askAt(quiet)
		p.tier(late, "late for a closed window")
		return
	}
	switch group := p.tiering.Trim(files, p.room); {
	case len(group) == len(files):
		p.add(group, closedTag, p.cut, fmt.Sprintf("a closed window has %d files", len(files)))
	case len(group) > 1:
		p.add(group, "", p.cut, fmt.Sprintf("the smallest of a closed window's %d files", len(files)))
	}
}

func (p *planner) tier(files []compaction.SSTable, where string) {
	for _, tier := range p.tiering.Pick(slices.DeleteFunc(files, isBusy), p.room) {
		p.add(tier, "", compaction.Cut{}, fmt.Sprintf("%d files of similar size %s", len(tier), where))
	}
}

// split cuts one of the mixed files by window, once nothing else is due.
func (p *planner) split(mixed []compaction.SSTable) {
	p.answer.Pending = len(p.answer.Plans) + len(mixed)
	if len(p.answer.Plans) > 0 {
		return
	}
	for _, f := range mixed {
		if !f.Busy && f.Bytes <= p.room && !p.view.WasRefused(f.ID) {
			p.add([]compaction.SSTable{f}, "", p.cutFor(p.windowsOf(f)), "the file spans several windows")
			return
		}
	}
}

// cutFor returns the cut for data from window first to last. If one merge
// cannot keep so many apart, it groups neighbours, to be split in their turn.
func (p *planner) cutFor(first, last int64) compaction.Cut {
	if last-first < compaction.MaxCutFiles {
		return p.cut
	}
	return compaction.Cut{Window: p.cut.Window * ((last-first)/(compaction.MaxCutFiles-2) + 1)}
}

// major merges each group of files that share windows, and cuts it by window.
func (p *planner) major() {
	files := p.view.Idle()
	slices.SortFunc(files, func(a, b compaction.SSTable) int {
		return cmp.Or(cmp.Compare(a.MinTimestamp, b.MinTimestamp), cmp.Compare(a.ID, b.ID))
	})
	for len(files) > 0 {
		_, last := p.windowsOf(files[0])
		n := 1
		for ; n < len(files) && p.cut.WindowOf(files[n].MinTimestamp) <= last; n++ {
			last = max(last, p.cut.WindowOf(files[n].MaxTimestamp))
		}
		tag := ""
		if last < p.current {
			tag = closedTag
		}
		p.add(files[:n], tag, p.cut, "major compaction")
		files = files[n:]
	}
}

func isBusy(f compaction.SSTable) bool { return f.Busy }
