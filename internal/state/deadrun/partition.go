package deadrun

import (
	"bytes"
	"slices"
	"sort"
	"unsafe"

	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
)

const (
	// maxRuns is how many runs a partition keeps.
	maxRuns = 32
	// idleWrites is how many writes to a partition pass between looks at whether reads still use it.
	idleWrites = 4096
)

// partition is the runs of one partition. Its bucket's lock guards it.
type partition struct {
	id          uint32 // of its table
	key         row.Key
	table       *catalog.Table
	truncations uint64

	runs    []run // in order and disjoint; those past its length keep their storage for later ones
	floor   int   // the worth of the last run that was evicted
	writes  int   // since the last read
	used    bool
	charged int64
}

// run is the keys from start up to end, to which nothing live has been written after the commit seq.
type run struct {
	start, end []byte
	seq        uint64
	now        int64
	confirmed  bool // all its rows were dead at seq and now
	rows       int  // about how many it has
	worth      int  // its rows plus the floor when it was last used, so that large and recent runs stay
}

func (r *run) deadIn(v View) bool { return r.confirmed && r.seq <= v.Seq && r.now <= v.Now }

func (p *partition) tag() uint64 {
	_, tag := locate(p.id, p.key.Token)
	return tag
}

func (p *partition) serves(v View) bool { return p.table == v.Table && p.truncations == v.Truncations }

func (p *partition) memory() int64 {
	size := int(unsafe.Sizeof(*p)+unsafe.Sizeof(p)) + cap(p.key.Bytes) + cap(p.runs)*int(unsafe.Sizeof(run{}))
	for _, r := range p.runs[:cap(p.runs)] {
		size += cap(r.start) + cap(r.end)
	}
	return int64(size)
}

// search returns the place of the first run that ends after key.
func (p *partition) search(key []byte) int {
	return sort.Search(len(p.runs), func(i int) bool { return bytes.Compare(p.runs[i].end, key) > 0 })
}

func (p *partition) pass(v View, bound *[]byte, reverse bool) (passed bool) {
	p.writes = 0
	for r := p.beside(*bound, reverse); r != nil && r.deadIn(v); r = p.beside(*bound, reverse) {
		if reverse {
			*bound = append((*bound)[:0], r.start...)
		} else {
			*bound = append((*bound)[:0], r.end...)
		}
		r.worth = p.floor + r.rows
		p.used, passed = true, true
	}
	return passed
}

// beside returns the run that has the keys just above a bound, or in reverse just below it, or nil.
func (p *partition) beside(bound []byte, reverse bool) *run {
	i := p.search(bound)
	if reverse && i > 0 && bytes.Equal(p.runs[i-1].end, bound) {
		return &p.runs[i-1]
	}
	if i == len(p.runs) {
		return nil
	}
	if order := bytes.Compare(p.runs[i].start, bound); order < 0 || order == 0 && !reverse {
		return &p.runs[i]
	}
	return nil
}

// cut takes a key out of its run, and reports whether the runs have changed.
func (p *partition) cut(key []byte) bool {
	p.writes++
	if p.writes%idleWrites == 0 && p.writes > p.rows() {
		p.runs = p.runs[:0] // Writes have paid more for the runs than a read would to find them again.
		return true
	}
	i := p.search(key)
	if i == len(p.runs) || bytes.Compare(p.runs[i].start, key) > 0 {
		return false
	}
	p.split(i, key)
	p.runs[i+1].start = append(p.runs[i+1].start, 0)
	for _, i := range [...]int{i + 1, i} {
		if r := &p.runs[i]; bytes.Compare(r.start, r.end) >= 0 {
			p.remove(i)
		}
	}
	p.trim()
	return true
}

func (p *partition) rows() (rows int) {
	for i := range p.runs {
		rows += p.runs[i].rows
	}
	return rows
}

// report takes in that v has no live row from start up to end. No commit after begun can miss a run.
func (p *partition) report(v View, start, end []byte, rows int, begun uint64) {
	if !p.serves(v) {
		p.table, p.truncations = v.Table, v.Truncations
		p.runs = p.runs[:0]
	}
	// Runs are joined one report late. A joined run has the later snapshot of the two, and a read
	// that started a moment before this one should lose only the newest part.
	p.join()
	p.writes = 0
	for i, from := p.search(start), start; bytes.Compare(from, end) < 0; i++ {
		if i == len(p.runs) || bytes.Compare(from, p.runs[i].start) < 0 {
			p.fill(i, from, end, rows, begun)
			rows = 1
		}
		if r := &p.runs[i]; !r.confirmed && r.seq <= v.Seq {
			r.confirm(v, start, end)
		}
		from = p.runs[i].end
	}
	p.trim()
}

// fill adds an unconfirmed run before run i, from start up to that run or to end.
func (p *partition) fill(i int, start, end []byte, rows int, begun uint64) {
	if i < len(p.runs) && bytes.Compare(p.runs[i].start, end) < 0 {
		end = p.runs[i].start
	}
	p.insert(i, run{start: start, end: end, seq: begun, rows: rows, worth: p.floor + rows})
}

// confirm keeps the part of r from start up to end, which is dead in v.
func (r *run) confirm(v View, start, end []byte) {
	if bytes.Compare(r.start, start) < 0 {
		r.start = append(r.start[:0], start...)
	}
	if bytes.Compare(end, r.end) < 0 {
		r.end = append(r.end[:0], end...)
	}
	r.seq, r.now = v.Seq, v.Now
	r.confirmed = true
}

// join makes one run of confirmed ones that touch.
func (p *partition) join() {
	for i := len(p.runs) - 1; i > 0; i-- {
		low, high := &p.runs[i-1], &p.runs[i]
		if low.confirmed && high.confirmed && bytes.Equal(low.end, high.start) {
			low.end, high.end = high.end, low.end
			low.seq, low.now = max(low.seq, high.seq), max(low.now, high.now)
			low.rows += high.rows
			low.worth = p.floor + low.rows
			p.remove(i)
		}
	}
}

// split makes two of run i at a key in it. They share its rows evenly, for want of knowing better.
func (p *partition) split(i int, key []byte) {
	high := p.runs[i]
	high.start = key
	high.rows /= 2
	high.worth -= high.rows
	p.insert(i+1, high)
	low := &p.runs[i]
	low.end = append(low.end[:0], key...)
	low.rows -= high.rows
	low.worth = high.worth
}

// trim evicts the runs of least worth while there are too many.
func (p *partition) trim() {
	for len(p.runs) > maxRuns {
		least := 0
		for i := range p.runs {
			if p.runs[i].worth < p.runs[least].worth {
				least = i
			}
		}
		p.floor = max(p.floor, p.runs[least].worth)
		p.remove(least)
	}
}

// insert adds a copy of r at place i.
func (p *partition) insert(i int, r run) {
	n := len(p.runs)
	p.runs = slices.Grow(p.runs, 1)[:n+1]
	r.start = append(p.runs[n].start[:0], r.start...)
	r.end = append(p.runs[n].end[:0], r.end...)
	copy(p.runs[i+1:], p.runs[i:])
	p.runs[i] = r
}

func (p *partition) remove(i int) {
	spare, last := p.runs[i], len(p.runs)-1
	copy(p.runs[i:], p.runs[i+1:])
	p.runs[last] = spare
	p.runs = p.runs[:last]
}
