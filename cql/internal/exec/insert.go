package exec

import (
	"context"
	"slices"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql/internal/memory"
	"github.com/ebbdb/ebb/cql/internal/syntax"
	"github.com/ebbdb/ebb/cql/internal/term"
	"github.com/ebbdb/ebb/schema"
)

// insert is a shortcut for the commonest write, an INSERT of one row with no condition. It needs no
// list of keys and reads nothing, so its values go straight into a batch.
//
// The general path gives the same result, which TestInsertShortcutAgreesWithTheGeneralPath checks.
// The shortcut stays because that path takes about a fifth more instructions for a small row.
type insert struct {
	*write
	values []insertValue
}

type insertValue struct {
	column *ebb.RawColumn
	def    *schema.Column
	term   *term.Term
	isKey  bool
}

// asInsert returns the shortcut for a write, or nil if it has none.
func (w *write) asInsert(meter *memory.Meter) (*insert, error) {
	if w.verb != syntax.Insert || w.conditional() || w.static || w.table.CompactStorage {
		return nil, nil
	}
	in := &insert{write: w}
	add := func(column int, t *term.Term, isKey bool) {
		in.values = append(in.values, insertValue{&w.table.columns[column], &w.table.Columns[column], t, isKey})
	}
	for _, r := range slices.Concat(w.where.partition, w.where.prefix) {
		add(r.columns[0], r.right.Only(r.operand), true)
	}
	for _, a := range w.assignments {
		add(a.column, a.value, false)
	}
	return in, meter.Take(len(in.values) * assignmentMemory)
}

func (w *writing) insert(ctx context.Context, p *Plan, params *Params) error {
	in := p.insert
	env := &w.env
	if err := p.bind(env, params, w.meter); err != nil {
		return err
	}
	t := defaultTiming(params)
	if err := t.bind(in.write, env); err != nil {
		return err
	}
	values := w.values[:0]
	var size int64
	for _, v := range in.values {
		if !v.isKey && v.term.IsUnset(env) {
			continue
		}
		serialized, err := v.term.Eval(env)
		if err != nil {
			return err
		}
		if serialized == nil && v.isKey {
			return errNullCondition(v.column.Name())
		}
		size += encodingMemory(&v.def.Type, serialized)
		values = append(values, v.column.Is(serialized))
	}
	w.values = values
	if err := w.meter.Take(capped(size)); err != nil {
		return err
	}
	t.apply(w.batch.Insert(in.table.handle, values...))
	return w.storage.Commit(ctx, w.batch)
}
