package sim

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ebbdb/ebb/compaction"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/policy/purge"
	"github.com/ebbdb/ebb/schema"
)

const (
	second = int64(time.Second / time.Microsecond)
	// never is later than any time in a run, and safe to add a duration to.
	never = math.MaxInt64 / 2
)

// A file is an SSTable and the sampled versions in it, in token order.
type file struct {
	compaction.SSTable
	versions []version
	facts    purge.File
	retryAt  int64 // the second before which no purge rewrites it again
}

// A table does to sampled files what the engine does to real ones.
type table struct {
	rows
	rules            purge.Rules
	files            []*file // by id
	nextID           uint64
	flushSize        int64
	flushed, written int64
	disk, peakDisk   int64
	described        []compaction.SSTable
}

func newTable(w Workload) *table {
	options := schema.Options{GCGrace: int64(w.Grace / time.Second), PurgeWithin: int64(w.PurgeWithin / time.Second)}
	return &table{rows: newRows(w), rules: purge.For(&schema.Table{Options: options}), nextID: 1}
}

func (t *table) flush(written int64, cut compaction.Cut) {
	versions := t.memtable(written)
	for _, v := range versions {
		v.stored()
	}
	before := t.written
	cut.SplitPartitions = false
	files := t.cut(t.shed(versions), compaction.Plan{Cut: cut})
	t.flag(files)
	t.replace(nil, files)
	bytes := t.written - before
	t.flushed += bytes
	t.flushSize = (3*cmp.Or(t.flushSize, bytes) + bytes) / 4
}

func (t *table) execute(p compaction.Plan) {
	inputs := make([]*file, len(p.Inputs))
	lists := make([][]version, len(p.Inputs))
	for i, id := range p.Inputs {
		at, _ := slices.BinarySearchFunc(t.files, id, func(f *file, id uint64) int { return cmp.Compare(f.ID, id) })
		inputs[i] = t.files[at]
		lists[i] = t.files[at].versions
		if p.Move {
			inputs[i].Level, inputs[i].Tag = p.Level, p.Tag
		}
	}
	if !p.Move {
		t.replace(inputs, t.cut(t.shed(mergeVersions(lists)), p))
	}
}

// shed removes from versions, in place, the dead data that every rewrite drops.
func (t *table) shed(versions []version) []version {
	if t.TTL == 0 && t.Deletes == 0 {
		return versions
	}
	kept := versions[:0]
	for _, v := range versions {
		if t.death(v) <= t.now {
			v.forget()
			v.stripped = true
			if t.droppable(v) {
				continue
			}
		}
		kept = append(kept, v)
	}
	return kept
}

// cut divides versions into the files that p asks for.
func (t *table) cut(versions []version, p compaction.Plan) []*file {
	var files []*file
	for _, window := range byWindow(versions, p.Cut) {
		run := t.nextID
		for len(window) > 0 {
			n := t.fileLength(window, p.Cut)
			files = append(files, t.newFile(window[:n:n], compaction.SSTable{Run: run, Level: p.Level, Tag: p.Tag}))
			window = window[n:]
		}
	}
	return files
}

// byWindow groups versions by time window. Past the limit, windows share the last group.
func byWindow(versions []version, cut compaction.Cut) [][]version {
	if cut.Window == 0 {
		return [][]version{versions}
	}
	var parts [][]version
	var windows []int64
	for _, v := range versions {
		window := cut.WindowOf(v.stamp)
		i := slices.Index(windows, window)
		if i < 0 {
			if len(windows) < compaction.MaxCutFiles {
				windows = append(windows, window)
				parts = append(parts, nil)
			}
			i = len(parts) - 1
		}
		parts[i] = append(parts[i], v)
	}
	return parts
}

// fileLength returns how many of versions go into the next file.
func (t *table) fileLength(versions []version, cut compaction.Cut) int {
	if t.OnePartition && !cut.SplitPartitions {
		return len(versions)
	}
	last := int64(math.MaxInt64)
	if i := slices.IndexFunc(cut.Tokens, func(token int64) bool { return token > versions[0].token }); i >= 0 && !t.OnePartition {
		last = cut.Tokens[i] - 1
	}
	var size float64
	for n, v := range versions {
		if v.token > last || cut.Bytes > 0 && size >= float64(cut.Bytes) {
			return n
		}
		size += t.size(v)
	}
	return len(versions)
}

// newFile makes a file of versions, with the run, level and tag of like.
func (t *table) newFile(versions []version, like compaction.SSTable) *file {
	f := &file{versions: slices.Clone(versions), facts: purge.File{Hides: purge.NoDeletions, Hidden: purge.Unflagged}}
	s := &f.facts.Stats
	s.Summary = row.NewSummary()
	s.MinToken = versions[0].token
	s.MaxToken = versions[len(versions)-1].token
	var size float64
	for _, v := range versions {
		s.Add(t.stamp(v))
		size += t.size(v)
		stamps := int64(2) // a row marker and a cell
		if v.deleted {
			stamps = 1
		}
		s.Stamps += stamps
		if !v.hasValue() {
			s.Tombstones += stamps
		} else if t.TTL > 0 {
			s.Expiring += stamps
		}
	}
	scale := func(n int64) int64 { return int64(math.Ceil(float64(n) * t.weight)) }
	f.SSTable = compaction.SSTable{
		ID: t.nextID, Run: like.Run, Level: like.Level, Tag: like.Tag, Created: t.clock(), Bytes: int64(math.Ceil(size)),
		MinToken: s.MinToken, MaxToken: s.MaxToken, MinTimestamp: s.MinTimestamp, MaxTimestamp: s.MaxTimestamp,
		Partitions: scale(int64(len(versions))), Rows: scale(int64(len(versions))), Tombstones: scale(s.Tombstones),
	}
	if t.OnePartition {
		f.MinRank, f.MaxRank = s.MinToken, s.MaxToken
		f.MinToken, f.MaxToken, f.Partitions = 0, 0, 1
	}
	if s.Expiring > 0 {
		f.FirstExpiry = time.Unix(s.FirstExpiry, 0).UTC()
		f.LastExpiry = time.Unix(s.LastExpiry, 0).UTC()
	}
	t.nextID++
	return f
}

// replace swaps inputs for outputs. For a moment the disk holds both.
func (t *table) replace(inputs, outputs []*file) {
	t.inherit(inputs, outputs)
	for _, f := range outputs {
		t.disk += f.Bytes
		t.written += f.Bytes
	}
	t.peakDisk = max(t.peakDisk, t.disk)
	for _, f := range inputs {
		t.disk, f.versions = t.disk-f.Bytes, nil
	}
	t.files = append(slices.DeleteFunc(t.files, func(f *file) bool { return f.versions == nil }), outputs...)
}

// describe returns the files as a strategy sees them, valid until the next call.
func (t *table) describe(ranked bool) []compaction.SSTable {
	t.described = t.described[:0]
	for _, f := range t.files {
		f.Droppable = t.rules.DeadShare(&f.facts, t.now/second, true)
		described := f.SSTable
		if !ranked {
			described.MinRank, described.MaxRank = 0, 0
		}
		t.described = append(t.described, described)
	}
	return t.described
}

// depth returns how many files cover the average key.
func (t *table) depth() float64 {
	keys := float64(1 << 64)
	if t.Ascending {
		keys = float64(t.now - epoch.UnixMicro())
	}
	var sum float64
	for _, f := range t.files {
		// A sample spans a little less than the rows that it stands for.
		n := float64(len(f.versions))
		sum += min(float64(uint64(f.facts.Stats.MaxToken-f.facts.Stats.MinToken))/keys*(n+1)/max(n-1, 1), 1)
	}
	return sum
}
