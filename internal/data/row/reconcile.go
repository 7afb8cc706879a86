package row

// Merge sets r to the reconciliation of a and b, two versions of one row. It shares their bytes,
// and must be neither of them. The result is wide if it could have too many cells.
func (r *Row) Merge(a, b *Row) {
	r.Key = a.Key
	r.Marker = Max(a.Marker, b.Marker)
	r.Deletion = Max(a.Deletion, b.Deletion)
	r.Before = Max(a.Before, b.Before)
	r.After = Max(a.After, b.After)
	if a.Wide == nil && b.Wide == nil && len(a.Cells)+len(b.Cells) <= MaxCells {
		r.Cells, r.Wide = mergeCells(r.Cells[:0], a.Cells, b.Cells), nil
	} else {
		r.Cells, r.Wide = r.Cells[:0], &Wide{parts: []*Wide{a.asWide(), b.asWide()}}
	}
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
	if r.Wide != nil && deletion.Kind != None {
		r.Wide = &Wide{parts: []*Wide{r.Wide}, deletion: deletion}
	}
	inForce := deletions{row: deletion}
	kept := 0
	for i := range r.Cells {
		c := &r.Cells[i]
		if inForce.hide(c) {
			continue
		}
		if kept != i {
			r.Cells[kept] = *c
		}
		kept++
	}
	r.Cells = r.Cells[:kept]
}

// deletions holds what is deleted around a cell, as the cells of a row pass in Order.
type deletions struct {
	row        Stamp
	collection Stamp // the last deletion of a whole column
	column     uint32
}

// hide reports whether the next cell is hidden.
func (d *deletions) hide(c *Cell) bool {
	return !d.note(c) && d.cover(c) || d.row.Hides(c.Stamp)
}

// note reports whether c deletes a whole column, and remembers it if so.
func (d *deletions) note(c *Cell) bool {
	if c.Kind != Tombstone || len(c.Path) > 0 {
		return false
	}
	d.column, d.collection = c.Column, c.Stamp
	return true
}

// cover reports whether the deletion of its whole column hides c.
func (d *deletions) cover(c *Cell) bool {
	return c.Column == d.column && d.collection.Hides(c.Stamp)
}
