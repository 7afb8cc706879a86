package row

// Merge sets r to the reconciliation of a and b, two versions of one row. It shares their bytes,
// and must be neither of them.
func (r *Row) Merge(a, b *Row) {
	r.Key = a.Key
	r.Marker, r.Deletion = Max(a.Marker, b.Marker), Max(a.Deletion, b.Deletion)
	r.Before, r.After = Max(a.Before, b.Before), Max(a.After, b.After)
	r.Cells = mergeCells(r.Cells[:0], a.Cells, b.Cells)
	r.dropHidden(r.Deletion)
}

func mergeCells(dst, a, b []Cell) []Cell {
	for len(a) > 0 && len(b) > 0 {
		switch order := a[0].Order(&b[0]); {
		case order < 0:
			dst, a = append(dst, a[0]), a[1:]
		case order > 0:
			dst, b = append(dst, b[0]), b[1:]
		case b[0].Beats(&a[0]):
			dst, a, b = append(dst, b[0]), a[1:], b[1:]
		default:
			dst, a, b = append(dst, a[0]), a[1:], b[1:]
		}
	}
	return append(append(dst, a...), b...)
}

// Cover removes from r what its range deletion and the given partition deletion hide.
func (r *Row) Cover(partition Stamp) {
	if partition.Hides(r.Before) {
		r.Before = Stamp{}
	}
	if partition.Hides(r.After) {
		r.After = Stamp{}
	}
	outer := Max(partition, r.After)
	if outer.Hides(r.Deletion) {
		r.Deletion = Stamp{}
	}
	r.dropHidden(outer)
}

// dropHidden removes what deletion, or the deletion of a whole collection, hides.
func (r *Row) dropHidden(deletion Stamp) {
	if deletion.Hides(r.Marker) {
		r.Marker = Stamp{}
	}
	kept := 0
	for i := range r.Cells {
		c := &r.Cells[i]
		if !deletion.Hides(c.Stamp) {
			if kept != i {
				r.Cells[kept] = *c
			}
			kept++
		}
	}
	r.Cells = dropHiddenElements(r.Cells[:kept])
}

func dropHiddenElements(cells []Cell) []Cell {
	var column uint32
	var deletion Stamp
	kept := 0
	for i := range cells {
		c := &cells[i]
		if len(c.Path) == 0 && c.Kind == Tombstone {
			column, deletion = c.Column, c.Stamp
		} else if c.Column == column && deletion.Hides(c.Stamp) {
			continue
		}
		if kept != i {
			cells[kept] = *c
		}
		kept++
	}
	return cells[:kept]
}

// Subtract removes from r the values and the marker that lose to other, a version of the same row
// that is stored elsewhere, or to a wider deletion. It reports whether there were any.
// An exact tie stays, or two files could each give up a value for the other's sake.
func (r *Row) Subtract(other *Row, wider Stamp) bool {
	deletion := Max(wider, other.Deletion)
	changed := false
	if r.Marker.Kind == Live && (deletion.Hides(r.Marker) || other.Marker.Compare(r.Marker) > 0) {
		r.Marker, changed = Stamp{}, true
	}
	var whole Cell // the latest of other's deletions of a whole column
	rivals, kept := other.Cells, r.Cells[:0]
	for i := range r.Cells {
		c := &r.Cells[i]
		for ; len(rivals) > 0 && rivals[0].Order(c) < 0; rivals = rivals[1:] {
			if len(rivals[0].Path) == 0 && rivals[0].Kind == Tombstone {
				whole = rivals[0]
			}
		}
		lost := deletion.Hides(c.Stamp) ||
			whole.Column == c.Column && whole.Hides(c.Stamp) ||
			len(rivals) > 0 && rivals[0].Order(c) == 0 && rivals[0].Beats(c)
		if lost && c.Kind == Live {
			changed = true
		} else {
			kept = append(kept, *c)
		}
	}
	r.Cells = kept
	return changed
}
