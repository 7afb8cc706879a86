package exec

import (
	"bytes"
	"context"
	"slices"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql/internal/syntax"
	"github.com/ebbdb/ebb/cql/internal/term"
	"github.com/ebbdb/ebb/cql/internal/value"
	"github.com/ebbdb/ebb/schema"
)

// commitIf commits the steps if all their conditions hold. First is one that has some.
func (w *writing) commitIf(ctx context.Context, first *step, explicit bool) (Outcome, error) {
	t, partition := first.table, first.keys.partitions.at(0)
	for i := range w.steps {
		partitions := &w.steps[i].keys.partitions
		if partitions.n != 1 || !slices.EqualFunc(partitions.at(0), partition, bytes.Equal) {
			return Outcome{}, syntax.Invalidf("a batch with conditions cannot span multiple partitions")
		}
	}
	var applied bool
	var found [][][]byte
	err := t.handle.Partition(t.appendKey(nil, partition, &span{})...).Modify(ctx, func(s *ebb.Snapshot, b *ebb.Batch) (err error) {
		if applied, found, err = w.check(ctx, s, t); err != nil || !applied {
			return err
		}
		for i := range w.steps {
			if err := w.steps[i].readTargets(ctx, s); err != nil {
				return err
			}
		}
		return w.stageAll(ctx, b, s)
	})
	if err != nil {
		return Outcome{}, err
	}
	out := Outcome{Columns: []Column{{Keyspace: t.Keyspace, Table: t.Name, Name: "[applied]", Type: term.Of(schema.Boolean)}}}
	if applied || found == nil {
		out.Rows = &listed{rest: [][][]byte{{value.AppendBool(nil, applied)}}}
		return out, nil
	}
	return w.report(out, first, found, explicit)
}

// check reports whether all conditions hold, and returns the rows of t that they are about.
func (w *writing) check(ctx context.Context, snapshot *ebb.Snapshot, t *table) (hold bool, found [][][]byte, err error) {
	hold = true
	for i := range w.steps {
		s := &w.steps[i]
		if !s.conditional() {
			continue
		}
		if s.table.Table != t.Table {
			return false, nil, syntax.Invalidf("table %s was altered while the batch was prepared; try again", t.Table)
		}
		tests, err := bindTests(s.conditions, s.env)
		if err != nil {
			return false, nil, err
		}
		row, exists, err := s.current(ctx, snapshot)
		if err != nil {
			return false, nil, err
		}
		if s.env.Slots = make([][]byte, len(s.inputs)); row != nil {
			fillFrom(s.env.Slots, s.inputs, row)
			found = append(found, row)
		}
		ok, err := allHold(tests, s.env)
		if err != nil {
			return false, nil, err
		}
		hold = hold && ok && (!s.ifExists || exists) && (!s.ifNotExists || !exists)
	}
	return hold, found, nil
}

// current returns a value per column for the step's row, or nil. Where the row does not exist, its
// conditions still see the partition's static columns.
func (s *step) current(ctx context.Context, snapshot *ebb.Snapshot) (values [][]byte, exists bool, err error) {
	t := s.table
	key := t.appendKey(nil, s.keys.partitions.at(0), &s.keys.spans[0])
	row, err := t.first(ctx, snapshot, key, s.static)
	onlyStatics := s.static
	if _, testsStatic := s.touches(schema.Static); row == nil && err == nil && testsStatic {
		onlyStatics = true
		row, err = t.first(ctx, snapshot, key, true)
	}
	if row == nil {
		return nil, false, err
	}
	values, exists = make([][]byte, len(t.Columns)), !onlyStatics
	for i, c := range t.Columns {
		if !onlyStatics || c.Role == schema.PartitionKey || c.Role == schema.Static {
			values[i] = t.columns[i].Bytes(row)
			exists = exists || c.Role == schema.Static && values[i] != nil
		}
	}
	if !exists {
		values = nil
	}
	return values, exists && onlyStatics == s.static, row.Err()
}

// readTargets reads what the step overwrites and its conditions have not read. The commit is stamped
// only above what was read, and would otherwise lose to a client whose clock is ahead.
func (s *step) readTargets(ctx context.Context, snapshot *ebb.Snapshot) error {
	wholePartition := s.static && s.assignments == nil
	if s.conditional() && !wholePartition {
		return nil
	}
	for i := range s.keys.spans {
		key := s.table.appendKey(nil, s.keys.partitions.at(0), &s.keys.spans[i])
		rows := s.table.handle.Partition(key...).At(snapshot).Cursor(ctx)
		for more := rows.Next(); more && s.assignments == nil; { // only a deletion covers several rows
			more = rows.Next()
		}
		err := rows.Err()
		if rows.Close(); err != nil {
			return err
		}
	}
	return nil
}

// report adds to out the rows that made a condition fail.
func (w *writing) report(out Outcome, first *step, found [][][]byte, explicit bool) (Outcome, error) {
	t := first.table
	keyLen := t.keyLen + len(t.Clustering())
	order := func(a, b [][]byte) int { return compareKeys(t.Columns, a[:keyLen], b[:keyLen]) }
	slices.SortFunc(found, order)
	found = slices.CompactFunc(found, func(a, b [][]byte) bool { return order(a, b) == 0 })
	if len(found) > 1 { // every row shows the static columns, so they need none of their own
		found = slices.DeleteFunc(found, func(row [][]byte) bool { return row[t.keyLen] == nil })
	}

	p := planner{Compiler: term.Compiler{Table: t.Table}, masked: first.masked}
	selection := p.selectColumns(w.reported(t, explicit))
	env, rows := &term.Env{Slots: make([][]byte, len(p.inputs))}, &listed{}
	for _, values := range found {
		fillFrom(env.Slots, p.inputs, values)
		row, err := selection.project([][]byte{value.AppendBool(nil, false)}, env)
		if err != nil {
			return Outcome{}, err
		}
		rows.rest = append(rows.rest, row)
	}
	return Outcome{Columns: append(out.Columns, selection.columns...), Rows: rows}, nil
}

// reported returns the columns that the conditions are about; in a batch, after the primary key.
func (w *writing) reported(t *table, explicit bool) (columns []int) {
	all := starOrder(t.Table)
	if explicit {
		columns = slices.Clone(all[:len(all)-len(t.NonKey())])
	}
	for i := range w.steps {
		s := &w.steps[i]
		if s.ifExists || s.ifNotExists {
			return all
		}
		for _, r := range s.conditions {
			if !slices.Contains(columns, r.columns[0]) {
				columns = append(columns, r.columns[0])
			}
		}
	}
	return columns
}
