package ebb

import (
	"unsafe"

	"github.com/ebbdb/ebb/internal/data/columns"
)

// Row is one row, whose values are read through columns, as by [Column.Get]. In a nil or zero Row
// all are null. A partition that has static values and no rows reads as one row whose other
// columns are null, unless the query restricts the clustering columns.
type Row struct {
	inner columns.Row
}

// unwrap keeps nil as nil without a test, which a scan would pay for at every value.
func (r *Row) unwrap() *columns.Row { return (*columns.Row)(unsafe.Pointer(r)) }

// Err reports the first column that was asked of the row and that its table lacks, or has with
// another type. It also ends the query that yielded the row, and fails a [Query.Modify] that asked.
func (r *Row) Err() error {
	if r == nil {
		return nil
	}
	return r.inner.Err()
}

// Token returns the token of the row's partition.
func (r *Row) Token() int64 {
	if r == nil {
		return 0
	}
	return r.inner.Token()
}

// Position returns the row's place, for [Query.Resume]. It stays valid across restarts.
func (r *Row) Position() []byte {
	if r == nil {
		return nil
	}
	return r.inner.Position()
}

// Clone returns a copy of the row that stays valid.
func (r *Row) Clone() *Row {
	clone := new(Row)
	if r != nil {
		clone.inner.Copy(&r.inner)
	}
	return clone
}
