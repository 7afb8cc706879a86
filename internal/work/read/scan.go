package read

// scanPartition moves to the next partition of a scan.
func (r *Reader) scanPartition(first bool) bool {
	if first && !r.startScan() || r.cancelled() {
		return false
	}
	p := r.partitions.NextPartition()
	if p == nil || p.Token > r.query.LastToken {
		r.err = r.partitions.Err()
		return false
	}
	slice := r.enter(*p, first && p.Compare(r.query.Key) == 0)
	r.skipDeadStart(p.Key, &slice)
	r.partitions.Seek(slice)
	return true
}

func (r *Reader) startScan() bool {
	q := r.query
	r.partitions.Reset()
	for _, m := range r.Version.Memtables {
		it := r.sources.memtable(m, r.Seq, r.off)
		it.SeekPartition(q.Key)
		r.partitions.Add(it, q.Key.Token)
	}
	runs, files := r.Version.Between(q.Key.Token, q.LastToken)
	r.scanRuns(runs)
	for _, f := range files {
		if !f.Overlaps(q.Key.Token, q.LastToken) {
			continue
		}
		contents, err := f.Reader.Contents()
		if err != nil {
			r.err = err
			return false
		}
		if r.touches(f, contents, &q.Slice) {
			it := r.sources.file(r.ctx, f, contents, r.caching())
			it.SeekPartition(q.Key)
			r.partitions.Add(it, f.FirstToken())
			r.partitions.Newest(r.bound(f.Stats.MaxTimestamp))
		}
	}
	return true
}
