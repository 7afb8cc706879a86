package exec

import (
	"context"
	"slices"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql/internal/syntax"
	"github.com/ebbdb/ebb/cql/internal/term"
)

// insert is a shortcut for the commonest write, an INSERT of one row with no condition. It needs no
// list of keys and reads nothing, so its values go straight into a batch.
type insert struct {
	*write
	values []insertValue
}

type insertValue struct {
	column *ebb.RawColumn
	term   *term.Term
	isKey  bool
}

// asInsert returns the shortcut for a write, or nil if it has none.
func (w *write) asInsert() *insert {
	if w.verb != syntax.Insert || w.conditional() || w.static || w.table.CompactStorage {
		return nil
	}
	in := &insert{write: w}
	for _, r := range slices.Concat(w.where.partition, w.where.prefix) {
		in.values = append(in.values, insertValue{&w.table.columns[r.columns[0]], r.right[0], true})
	}
	for _, a := range w.assignments {
		in.values = append(in.values, insertValue{&w.table.columns[a.column], a.value, false})
	}
	return in
}

func (w *writing) insert(ctx context.Context, p *Plan, params *Params) error {
	in, env := p.insert, &w.env
	if err := p.bind(env, params); err != nil {
		return err
	}
	u := using{stamp: params.Timestamp, hasStamp: params.HasTimestamp}
	if err := u.bind(in.write, env); err != nil {
		return err
	}
	values := w.values[:0]
	for _, v := range in.values {
		if !v.isKey && v.term.IsUnset(env) {
			continue
		}
		serialized, err := v.term.Eval(env)
		if err != nil {
			return err
		} else if serialized == nil && v.isKey {
			return errNullCondition(v.column.Name())
		}
		values = append(values, v.column.Is(serialized))
	}
	w.values = values
	u.apply(w.batch.Insert(in.table.handle, values...))
	return w.batch.Commit(ctx)
}
