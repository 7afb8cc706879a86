package read

import (
	"bytes"
	"math"

	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/state/tree"
	"github.com/ebbdb/ebb/internal/store/sstable"
)

// switchOff sets the shortcuts that the query does without.
func (r *Reader) switchOff(off shortcut.Set) {
	if off|r.off == 0 {
		return
	}
	r.off = off
	r.rows.SwitchOff(off)
	r.partitions.SwitchOff(off)
	r.query.Blocks = r.query.Blocks && !off.Has(shortcut.Blocks)
	r.query.Point = r.query.Point && !off.Has(shortcut.PointRead)
	if off.Has(shortcut.RowCache) {
		r.RowCache = nil
	}
}

func (r *Reader) caching() sstable.Caching {
	return sstable.Caching{Chunks: !r.query.Raw && !r.off.Has(shortcut.ChunkCache), Index: r.Version.Table.Options.Caching.Keys}
}

// touches reports whether a file may have anything to say about a slice.
func (r *Reader) touches(f *tree.File, contents *sstable.Contents, s *row.Slice) bool {
	least, greatest := contents.Bounds()
	return f.Stats.Heads > 0 || bytes.Compare(greatest, s.Start) >= 0 && bytes.Compare(least, s.End) < 0 ||
		r.off.Has(shortcut.ClusteringRange)
}

// files returns those that may have the query's partition, by ascending id.
func (r *Reader) files() []*tree.File {
	return r.Version.Covering(r.query.Key.Token, &r.sources.covering)
}

// aim returns an iterator of f at the query's partition, or nil if f is sure to add nothing.
func (r *Reader) aim(f *tree.File, slice *row.Slice) (*sstable.Iterator, *sstable.Contents) {
	key := r.query.Key
	if !f.Covers(key.Token) {
		return nil, nil
	}
	contents, err := f.Reader.Contents()
	if err != nil {
		r.err = err
		return nil, nil
	}
	if !r.touches(f, contents, slice) {
		return nil, nil
	}
	if r.tally.negatives == 0 && r.sources.usedFiles == 0 {
		contents.Expect(key) // only the first, since most of many files lack the partition
	}
	if !f.Admits(contents, key.Token) {
		r.tally.negatives++
		return nil, nil
	}
	it := r.sources.file(f, contents, r.caching())
	it.Aim(key)
	return it, contents
}

// findPartition starts reading the query's one partition.
func (r *Reader) findPartition() bool {
	r.heads.Reset()
	cached := r.useRowCache()
	if cached != nil && cached.answers(&r.query.FirstSlice) {
		r.heads.Add(r.cached.open(cached))
	} else {
		cached = nil
	}
	if r.query.Point {
		r.findRow(cached)
	} else {
		r.mergeRows(cached)
	}
	r.enter(row.Partition{Key: r.query.Key, Head: r.heads.Row()}, true)
	return r.err == nil
}

func (r *Reader) deletion() row.Stamp { return (&row.Partition{Head: r.heads.Row()}).Deletion() }

func (r *Reader) mergeRows(cached *cachedPartition) {
	slice := &r.query.FirstSlice
	r.rows.Reset(*slice)
	for _, m := range r.Version.Memtables {
		it := r.sources.memtable(m, r.Seq, r.off)
		if p := it.Find(r.query.Key); p != nil {
			r.heads.Add(p.Head)
			r.rows.Add(it)
		}
	}
	if cached == nil {
		r.addFiles(slice, nil)
	} else if r.rows.Add(&r.cached); !cached.whole && !slice.Reverse {
		r.cached.beyond = append(append(r.cached.beyond[:0], cached.lastKey()...), 0)
		r.addFiles(slice, r.cached.beyond)
	}
	r.rows.Delete(r.deletion())
}

// addFiles adds the files to the merge of a slice. If from is not nil, the row cache has their
// heads and their rows before it.
func (r *Reader) addFiles(slice *row.Slice, from []byte) {
	for _, f := range r.files() {
		it, contents := r.aim(f, slice)
		if it == nil {
			continue
		}
		// In a time series the newest rows end the read before an older file is opened.
		first, last := contents.Bounds()
		if slice.Reverse {
			first = last
		}
		if from == nil {
			r.addHead(it)
		}
		if bytes.Compare(from, first) > 0 {
			r.rows.AddFrom(it, from)
		} else {
			r.rows.AddLazy(it, first)
		}
	}
}

func (r *Reader) addHead(it *sstable.Iterator) {
	if r.heads.Add(it.Head()); it.Err() != nil {
		r.err = it.Err()
	}
}

// findRow reads one row, newest source first, and skips the files that are too old to change it.
func (r *Reader) findRow(cached *cachedPartition) {
	r.versions.Reset()
	var wider row.Stamp // the strongest range deletion from sources that lack the row
	consult := func(rows row.Rows) {
		rows.Seek(r.query.FirstSlice)
		switch x := rows.Next(); {
		case x != nil && bytes.Equal(x.Key, r.query.FirstSlice.Start):
			r.versions.Add(x)
		case x != nil:
			wider = row.Max(wider, x.Before)
		case r.err == nil:
			r.err = rows.Err()
		}
	}
	for _, m := range r.Version.Memtables {
		it := r.sources.memtable(m, r.Seq, r.off)
		if p := it.Find(r.query.Key); p != nil {
			r.heads.Add(p.Head)
			consult(it)
		}
	}
	files, settled := r.files(), r.settled()
	if cached != nil {
		files = nil
		consult(&r.cached)
	}
	for i := len(files) - 1; i >= 0; i-- {
		if f := files[i]; f.Stats.MaxTimestamp >= settled || f.Stats.Heads > 0 && r.Version.Table.Statics > 0 {
			if it, _ := r.aim(f, &r.query.FirstSlice); it != nil {
				r.addHead(it)
				consult(it)
				settled = r.settled()
			}
		}
	}
	r.see(wider)
	if x := r.versions.Row(); x != nil {
		x.After = row.Max(x.After, wider)
		if deletion := r.deletion(); deletion.Kind != row.None || x.After.Kind != row.None {
			x.Cover(deletion)
		}
	}
}

// settled returns a timestamp below which nothing can change the row found so far.
func (r *Reader) settled() int64 {
	x, table := r.versions.Row(), r.Version.Table
	if x == nil || table.MultiCell || r.query.Raw || x.Marker.Kind == row.None && !r.hasLiveCell(x) {
		return math.MinInt64
	}
	least, columns := int64(math.MaxInt64), 0
	if x.Marker.Kind != row.None {
		least = x.Marker.Timestamp
	}
	for i := range x.Cells {
		if c := &x.Cells[i]; len(table.Dropped) == 0 || !table.IsDropped(c.Column) {
			least, columns = min(least, c.Timestamp), columns+1
		}
	}
	// A column added since the snapshot would upset the count.
	if columns != table.Regulars || columns > 0 && x.Cells[len(x.Cells)-1].Column > table.LastColumnID {
		return math.MinInt64
	}
	return least
}
