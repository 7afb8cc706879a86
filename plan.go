package ebb

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// plan is what encoding a write found out about its columns. Most writes are like the one before,
// plain values for one row, and with a plan those go straight into the batch.
type plan struct {
	table *catalog.Table
	verb  verb
	uses  []*use // of each value

	partition, clustering, cells []step
	start                        []byte // of the row's encoding
	fixed                        int    // its size, but for the values whose size varies
}

// step is how to encode one value.
type step struct {
	field  *catalog.Field
	value  int  // its index
	size   int  // if it is fixed
	check  bool // it may be invalid
	text   bool
	header []byte
}

// learn makes a plan of the write that e has encoded, if it is a plain one.
func (p *plan) learn(e *cellEncoder, verb verb, values []Value) {
	if p.table = nil; verb == verbDelete || len(e.head.Cells) > 0 || e.row.Empty() {
		return
	}
	for i, f := range e.fields {
		if values[i].op() != opIs || !f.Type.Kind.IsScalar() {
			return
		}
	}
	p.uses, p.partition, p.clustering, p.cells = p.uses[:0], p.partition[:0], p.clustering[:0], p.cells[:0]
	p.start = row.AppendPlainStart(p.start[:0], e.row.Marker.Kind != row.None)
	p.fixed = len(p.start)
	for i, f := range e.fields {
		h := values[i].handle()
		s, steps := step{field: f, value: i, size: h.size, check: !h.trusted, text: f.Type.Kind == schema.Text}, &p.cells
		switch f.Role {
		case schema.PartitionKey:
			steps = &p.partition
		case schema.Clustering:
			steps = &p.clustering
		default:
			if s.header = f.Header; s.size > 0 {
				p.fixed += 1 + s.size
			}
			p.fixed += len(s.header)
		}
		p.uses, *steps = append(p.uses, values[i].use), append(*steps, s)
	}
	for _, steps := range [...][]step{p.partition, p.clustering, p.cells} {
		slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.field.Position, b.field.Position) })
	}
	p.table, p.verb = e.table, verb
}

// bodySize returns the size of the row that values make, or -1 if they do not fit the plan.
func (p *plan) bodySize(table *catalog.Table, verb verb, values []Value) int {
	if p.table != table || p.verb != verb || len(values) != len(p.uses) {
		return -1
	}
	for i, use := range p.uses {
		if values[i].use != use || values[i].isUnusable() {
			return -1
		}
	}
	size := p.fixed
	for i := range p.cells {
		if s := &p.cells[i]; s.size == 0 {
			n := values[s.value].lo
			for size += 1 + int(n); n >= 0x80; n >>= 7 {
				size++
			}
		}
	}
	return size
}

// maxPlannedKey is the longest key whose length is one byte, and so can be filled in afterwards.
const maxPlannedKey = 0x7F

// follow adds a write to the batch by its plan. If it cannot, it adds nothing, and the general way
// finds out why.
func (b *Batch) follow(p *plan, table *catalog.Table, verb verb, values []Value) bool {
	size := p.bodySize(table, verb, values)
	if size < 0 || len(b.batch.Bytes())+size+2*maxPlannedKey > MaxBatchSize || b.modify != nil {
		return false
	}
	d := b.batch.StartRow(table.ID)
	at := len(d)
	d, ok := p.appendPartition(append(d, 0), values)
	if !ok {
		return false
	}
	d[at] = byte(len(d) - at - 1)
	token := schema.Token(d[at+1:])
	at = len(d)
	if d, ok = p.appendClustering(append(d, 0), values, &b.encoder.scratch); !ok {
		return false
	}
	d[at] = byte(len(d) - at - 1)
	if d, ok = p.appendCells(binary.AppendUvarint(d, uint64(size)), values); ok {
		b.batch.EndRow(d, table.ID, token)
	}
	return ok
}

// append appends a value, and reports whether it is valid.
func (s *step) append(d []byte, v payload) ([]byte, bool) {
	at := len(d)
	d = v.appendTo(d, s.size)
	return d, !s.check || s.text && isASCII(v.bytes()) || s.field.Type.Validate(d[at:]) == nil
}

// isASCII passes most text faster than a full check of its encoding would.
func isASCII(b []byte) bool {
	var all uint64
	for ; len(b) >= 8; b = b[8:] {
		all |= binary.LittleEndian.Uint64(b)
	}
	for _, c := range b {
		all |= uint64(c)
	}
	return all&0x8080808080808080 == 0
}

func (p *plan) appendPartition(d []byte, values []Value) (_ []byte, ok bool) {
	start := len(d)
	for i := range p.partition {
		s := &p.partition[i]
		v := values[s.value].payload
		if s.size == 0 && v.lo > maxPlannedKey {
			return d, false
		}
		if len(p.partition) == 1 {
			d, ok = s.append(d, v)
		} else {
			d, ok = s.append(append(d, 0, byte(cmp.Or(uint64(s.size), v.lo))), v)
			d = append(d, 0)
		}
		if !ok {
			return d, false
		}
	}
	return d, len(d) > start && len(d)-start <= maxPlannedKey
}

func (p *plan) appendClustering(d []byte, values []Value, scratch *[]byte) (_ []byte, ok bool) {
	start := len(d)
	for i := range p.clustering {
		s := &p.clustering[i]
		v := values[s.value].payload
		if s.size > 0 && s.field.Integer {
			d = s.field.AppendOrderedInteger(d, v.lo)
			continue
		}
		if s.size == 0 && v.lo > maxPlannedKey {
			return d, false
		}
		if *scratch, ok = s.append((*scratch)[:0], v); !ok {
			return d, false
		}
		d = s.field.Type.AppendOrdered(d, *scratch, s.field.Desc)
	}
	return d, len(d)-start <= maxPlannedKey
}

func (p *plan) appendCells(d []byte, values []Value) (_ []byte, ok bool) {
	d = appendFew(d, p.start)
	for i := range p.cells {
		s := &p.cells[i]
		v := values[s.value].payload
		d = appendFew(d, s.header)
		if s.size == 8 && !s.check {
			d = binary.BigEndian.AppendUint64(append(d, 8), v.lo)
		} else if d, ok = s.append(binary.AppendUvarint(d, cmp.Or(uint64(s.size), v.lo)), v); !ok {
			return d, false
		}
	}
	return d, true
}

// appendFew appends a byte or two without the call that copying a slice costs.
func appendFew(d, few []byte) []byte {
	for _, c := range few { //nolint:staticcheck // See above.
		d = append(d, c)
	}
	return d
}
