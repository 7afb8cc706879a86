package sim

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// A run samples about totalSamples writes, within these bounds for each flush.
const (
	totalSamples    = 1 << 18
	minFlushSamples = 64
	maxFlushSamples = 1024
)

// A version is one sampled write to a key.
type version struct {
	token   int64 // or, in a table of one partition, the clustering key
	stamp   int64
	key     *key // nil if the key is written only once
	deleted bool
	// stripped means that it has expired and a merge has removed its value.
	stripped bool
}

func (v version) hasValue() bool { return !v.deleted && !v.stripped }

// A key is what the whole table knows of one sampled key.
type key struct {
	newest int64 // timestamp
	live   bool
	// values are the timestamps of its values in any file.
	values []int64
}

// rows generates a workload's writes and knows which are live.
type rows struct {
	Workload
	now int64 // in microseconds, like timestamps
	// weight is how many rows a version stands for.
	weight   float64
	perFlush int
	random   *rand.Rand
	keys     map[uint64]*key
	numKeys  uint64
	written  int64 // of the workload's bytes
	live     int64
	expiring []version // oldest first
}

func newRows(w Workload) rows {
	perFlush := min(max(totalSamples/w.flushes(), minFlushSamples), maxFlushSamples)
	sampleBytes := float64(min(w.FlushBytes, w.Bytes)) / float64(perFlush)
	return rows{
		Workload: w, now: epoch.UnixMicro(), weight: sampleBytes / float64(w.RowBytes), perFlush: int(perFlush),
		random: rand.New(rand.NewPCG(w.Seed, 0)),
		keys:   map[uint64]*key{}, numKeys: uint64(min(math.Ceil(float64(w.KeySpace)/sampleBytes), 1<<62)),
	}
}

func (r *rows) clock() time.Time { return time.UnixMicro(r.now).UTC() }

// memtable advances the workload to so many bytes written, and returns the
// newest version of each key that it wrote, in token order.
func (r *rows) memtable(written int64) []version {
	n := int(math.Ceil(float64(r.perFlush) * float64(written-r.written) / float64(min(r.FlushBytes, r.Bytes))))
	start := r.now
	r.written = written
	r.now = epoch.UnixMicro() + int64(float64(r.Duration.Microseconds())*float64(written)/float64(r.Bytes))
	r.now = max(r.now, start+int64(n))
	versions := make([]version, n)
	for i := range versions {
		versions[i] = r.write(start + (r.now-start)/int64(n)*int64(i))
	}
	slices.SortFunc(versions, func(a, b version) int { return cmp.Or(cmp.Compare(a.token, b.token), cmp.Compare(b.stamp, a.stamp)) })
	return slices.CompactFunc(versions, func(a, b version) bool { return a.token == b.token })
}

func (r *rows) write(stamp int64) version {
	v := version{token: int64(r.random.Uint64()), stamp: stamp}
	if r.Ascending {
		v.token = stamp
	}
	if r.numKeys > 0 {
		n := r.random.Uint64N(r.numKeys)
		v.token = int64(n * (math.MaxUint64 / r.numKeys))
		v.deleted = r.random.Float64() < r.Deletes
		if v.key = r.keys[n]; v.key == nil {
			v.key = &key{}
			r.keys[n] = v.key
		}
		if v.key.live {
			r.live--
		}
		v.key.newest = stamp
		v.key.live = !v.deleted
		if v.deleted {
			return v
		}
	}
	r.live++
	if r.TTL > 0 {
		r.expiring = append(r.expiring, v)
	}
	return v
}

func (r *rows) liveBytes() int64 {
	for ; len(r.expiring) > 0 && r.expiry(r.expiring[0].stamp) <= r.now; r.expiring = r.expiring[1:] {
		if v := r.expiring[0]; v.key == nil {
			r.live--
		} else if v.key.newest == v.stamp {
			r.live, v.key.live = r.live-1, false
		}
	}
	return int64(float64(r.live) * r.weight * float64(r.RowBytes))
}

// expiry returns when a value written at stamp expires.
func (r *rows) expiry(stamp int64) int64 {
	if r.TTL == 0 {
		return never
	}
	return (stamp + r.TTL.Microseconds()) / second * second
}

// death returns when v was deleted or expires.
func (r *rows) death(v version) int64 {
	if v.deleted {
		return v.stamp / second * second
	}
	return r.expiry(v.stamp)
}

// size returns the bytes that v stands for.
func (r *rows) size(v version) float64 {
	if v.hasValue() {
		return r.weight * float64(r.RowBytes)
	}
	return r.weight * float64(r.TombstoneBytes)
}

// droppable reports whether v is dead, past its grace and hides no value.
func (r *rows) droppable(v version) bool {
	return max(r.death(v), v.stamp/second*second+r.Grace.Microseconds()) <= r.now &&
		(v.key == nil || !slices.ContainsFunc(v.key.values, func(stamp int64) bool { return stamp < v.stamp }))
}

// stored and forget track which values are in files.
func (v version) stored() {
	if v.key != nil && v.hasValue() {
		v.key.values = append(v.key.values, v.stamp)
	}
}

func (v version) forget() {
	if v.key != nil && v.hasValue() {
		v.key.values = slices.DeleteFunc(v.key.values, func(stamp int64) bool { return stamp == v.stamp })
	}
}

// mergeVersions returns the newest version of each key in lists, which are in
// token order. It may return one of them.
func mergeVersions(lists [][]version) []version {
	if len(lists) == 1 {
		return lists[0]
	}
	a, b := mergeVersions(lists[:len(lists)/2]), mergeVersions(lists[len(lists)/2:])
	merged := make([]version, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0].token < b[0].token:
			merged, a = append(merged, a[0]), a[1:]
		case a[0].token > b[0].token:
			merged, b = append(merged, b[0]), b[1:]
		case a[0].stamp < b[0].stamp:
			a[0].forget()
			a = a[1:]
		default:
			b[0].forget()
			b = b[1:]
		}
	}
	return append(append(merged, a...), b...)
}
