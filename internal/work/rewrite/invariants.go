package rewrite

import (
	"bytes"

	"github.com/ebbdb/ebb/internal/base/invariants"
	"github.com/ebbdb/ebb/internal/data/row"
)

// checkOrder asserts that a partition follows the last.
func (j *job) checkOrder(key row.Key) {
	invariants.Check(j.last == nil || j.last.Compare(key) < 0, "a merge yields partition %x out of order", key.Bytes)
	j.last = &row.Key{Token: key.Token, Bytes: bytes.Clone(key.Bytes)}
}

// checkPurged asserts that a row which is about to be written has no dead value.
func (j *job) checkPurged(r *row.Row) {
	invariants.Check(r.FirstExpiry() > j.now, "row %x is written with an expired value", r.Key)
	for i := range r.Cells {
		invariants.Check(!j.table.IsDropped(r.Cells[i].Column), "row %x is written with a dropped column", r.Key)
	}
}
