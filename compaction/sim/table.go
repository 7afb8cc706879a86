package sim

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ebbdb/ebb/compaction"
)

// never is later than any time in a run, and safe to add a duration to.
const never = math.MaxInt64 / 2

// A file is an SSTable and the sampled versions in it, in token order.
type file struct {
	compaction.SSTable
	versions []version
	// Deletions and expiries in it happen from firstDeath to lastDeath, and take
	// mortal bytes with them.
	firstDeath, lastDeath int64
	mortal                float64
	immortal              bool // some value never expires
}

// A table does to sampled files what the engine does to real ones.
type table struct {
	rows
	files  []*file // by id
	nextID uint64
	// firstDelete is the earliest deletion whose victims no purge has removed.
	firstDelete      int64
	flushSize        int64
	flushed, written int64
	disk, peakDisk   int64
	described        []compaction.SSTable
}

func newTable(w Workload) *table { return &table{rows: newRows(w), nextID: 1, firstDelete: never} }

func (t *table) flush(written int64, cut compaction.Cut) {
	versions := t.memtable(written)
	for _, v := range versions {
		v.stored()
		if v.deleted {
			t.firstDelete = min(t.firstDelete, v.stamp)
		}
	}
	before := t.written
	t.replace(nil, t.cut(t.shed(versions), compaction.Plan{Cut: cut}))
	t.flushSize = t.written - before
	t.flushed += t.flushSize
}

func (t *table) execute(p compaction.Plan) {
	inputs := make([]*file, len(p.Inputs))
	lists := make([][]version, len(p.Inputs))
	for i, id := range p.Inputs {
		at, _ := slices.BinarySearchFunc(t.files, id, func(f *file, id uint64) int { return cmp.Compare(f.ID, id) })
		inputs[i], lists[i] = t.files[at], t.files[at].versions
		if p.Move {
			inputs[i].Level, inputs[i].Tag = p.Level, p.Tag
		}
	}
	if !p.Move {
		t.replace(inputs, t.cut(t.shed(mergeVersions(lists)), p))
	}
}

// shed removes from versions, in place, what any rewrite may.
func (t *table) shed(versions []version) []version {
	if t.TTL == 0 && t.Deletes == 0 {
		return versions
	}
	kept := versions[:0]
	for _, v := range versions {
		if t.death(v) <= t.now {
			v.forget()
			if v.stripped = true; t.droppable(v) {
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

// byWindow parts versions by time window. Past the limit, windows share the last part.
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
				windows, parts = append(windows, window), append(parts, nil)
			}
			i = len(parts) - 1
		}
		parts[i] = append(parts[i], v)
	}
	return parts
}

// fileLength returns how many of versions go into the next file.
func (t *table) fileLength(versions []version, cut compaction.Cut) int {
	last := int64(math.MaxInt64)
	if i := slices.IndexFunc(cut.Tokens, func(token int64) bool { return token > versions[0].token }); i >= 0 {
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
	f := &file{versions: slices.Clone(versions), firstDeath: never, SSTable: compaction.SSTable{
		ID: t.nextID, Run: like.Run, Level: like.Level, Tag: like.Tag, Created: t.clock(),
		MinToken: versions[0].token, MaxToken: versions[len(versions)-1].token, MinTimestamp: math.MaxInt64,
	}}
	t.nextID++
	var size, values float64
	firstExpiry, lastExpiry := int64(never), int64(0)
	for _, v := range versions {
		f.MinTimestamp, f.MaxTimestamp = min(f.MinTimestamp, v.stamp), max(f.MaxTimestamp, v.stamp)
		size += t.size(v)
		death := t.death(v)
		if death != never {
			f.firstDeath, f.lastDeath, f.mortal = min(f.firstDeath, death), max(f.lastDeath, death), f.mortal+t.size(v)
		}
		if v.hasValue() {
			values++
			firstExpiry, lastExpiry = min(firstExpiry, death), max(lastExpiry, death)
		}
	}
	f.immortal = lastExpiry == never
	if firstExpiry != never {
		f.FirstExpiry, f.LastExpiry = time.UnixMicro(firstExpiry).UTC(), time.UnixMicro(lastExpiry).UTC()
	}
	f.Bytes, f.Partitions = int64(math.Ceil(size)), int64(math.Ceil(float64(len(versions))*t.weight))
	f.Rows, f.Tombstones = int64(values*t.weight), int64((float64(len(versions))-values)*t.weight)
	return f
}

// replace swaps inputs for outputs. For a moment the disk holds both.
func (t *table) replace(inputs, outputs []*file) {
	for _, f := range outputs {
		t.disk, t.written = t.disk+f.Bytes, t.written+f.Bytes
	}
	t.peakDisk = max(t.peakDisk, t.disk)
	for _, f := range inputs {
		t.disk, f.versions = t.disk-f.Bytes, nil
	}
	t.files = append(slices.DeleteFunc(t.files, func(f *file) bool { return f.versions == nil }), outputs...)
}

// describe returns the files as a strategy sees them, valid until the next call.
func (t *table) describe() []compaction.SSTable {
	t.described = t.described[:0]
	graceEnd := t.now - t.Grace.Microseconds()
	for _, f := range t.files {
		if f.firstDeath <= graceEnd {
			past := float64(graceEnd-f.firstDeath+1) / float64(f.lastDeath-f.firstDeath+1)
			f.Droppable = min(past, 1) * f.mortal / float64(max(f.Bytes, 1))
		}
		t.described = append(t.described, f.SSTable)
	}
	return t.described
}

// depth returns how many files cover the average token.
func (t *table) depth() float64 {
	var sum float64
	for _, f := range t.files {
		// A sample spans a little less than the rows that it stands for.
		n := float64(len(f.versions))
		sum += min(float64(uint64(f.MaxToken-f.MinToken))/(1<<64)*(n+1)/max(n-1, 1), 1)
	}
	return sum
}
