// Package exec plans CQL statements against a schema and runs them on the engine.
//
// A plan is immutable and does all that does not depend on bound values, so running one looks up
// no name. Terms read the current row through slots, which a planner hands out.
package exec

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql/internal/ddl"
	"github.com/ebbdb/ebb/cql/internal/syntax"
	"github.com/ebbdb/ebb/cql/internal/term"
	"github.com/ebbdb/ebb/schema"
)

// Scope is all that a plan depends on, besides its statement.
type Scope struct {
	ddl.Scope
	DB      *ebb.DB
	Masked  bool
	Virtual []*Virtual
}

// Column is cql.Column.
type Column struct {
	Keyspace, Table, Name string
	Type                  schema.Type
}

// Params is cql.Params.
type Params struct {
	Values       [][]byte
	Unset        []bool
	Names        []string
	Timestamp    int64
	HasTimestamp bool
	PageSize     int
	PagingState  []byte
}

// Rows is a result being read. Nothing may be called after Close.
type Rows interface {
	Next() (bool, error)
	Row() [][]byte
	PagingState() []byte
	Close()
}

// Outcome is what a statement gave.
type Outcome struct {
	Rows Rows
	// Columns is set only by a conditional write. Other rows have the columns of their plan.
	Columns  []Column
	Effect   *ddl.Effect
	Keyspace string // of a USE
}

// Plan is a statement that is ready to run.
type Plan struct {
	Table        *schema.Table
	Markers      []Column
	PartitionKey []int
	Columns      []Column

	scope Scope
	// One of these is set.
	query *query
	batch *batch
	other func(context.Context) (Outcome, error)

	insert *insert // a faster way to run batch, if it has one
}

// Compile plans a statement that has the given text and number of bind markers.
func Compile(scope Scope, statement syntax.Statement, text string, markerCount int) (*Plan, error) {
	p, markers := &Plan{scope: scope}, make([]term.Marker, markerCount)
	var err error
	switch st := statement.(type) {
	case *syntax.Select:
		if p.query, err = scope.planQuery(st, markers); err == nil {
			p.Table, p.PartitionKey, p.Columns = p.query.table.Table, p.query.where.keyMarkers(), p.query.selection.columns
			p.query.seal = crc32.ChecksumIEEE([]byte(text)) + p.Table.ID
		}
	case *syntax.Write:
		if p.batch, err = scope.planBatch(nil, []*syntax.Write{st}, markers); err == nil {
			p.insert = p.batch.writes[0].asInsert()
		}
	case *syntax.Batch:
		p.batch, err = scope.planBatch(st, st.Writes, markers)
	default:
		p.planOther(st)
	}
	if err != nil {
		return nil, err
	}
	if p.batch != nil && len(p.batch.writes) > 0 {
		first := p.batch.writes[0]
		p.Table, p.PartitionKey = first.table.Table, first.where.keyMarkers()
	}
	for _, m := range markers {
		if m.Table == nil {
			return nil, syntax.Invalidf("bind markers are only for the values in SELECT, INSERT, UPDATE and DELETE")
		}
		p.Markers = append(p.Markers, Column{Keyspace: m.Table.Keyspace, Table: m.Table.Name, Name: m.Name, Type: m.Type})
	}
	return p, nil
}

// Serves reports whether the plan is good for a database as it is now, with these virtual tables.
func (p *Plan) Serves(db *ebb.DB, virtual []*Virtual) bool {
	return p.scope.DB == db && p.scope.Schema == db.Schema() &&
		(p.query == nil || p.query.virtual == nil || slices.Contains(virtual, p.query.virtual))
}

// Execute runs the plan.
func (p *Plan) Execute(ctx context.Context, params *Params) (Outcome, error) {
	if err := ctx.Err(); err != nil {
		return Outcome{}, err
	}
	switch {
	case p.query != nil:
		return p.read(ctx, params)
	case p.batch != nil:
		return p.write(ctx, params)
	}
	if err := p.bind(new(term.Env), params); err != nil {
		return Outcome{}, err
	}
	return p.other(ctx)
}

// bind gives env a checked value for each marker.
func (p *Plan) bind(env *term.Env, params *Params) (err error) {
	values, unset := params.Values, params.Unset
	if params.Names != nil {
		if values, unset, err = p.byName(params); err != nil {
			return err
		}
	}
	if len(values) != len(p.Markers) {
		return syntax.Invalidf("the statement has %d bind markers, but %d values were given", len(p.Markers), len(values))
	}
	env.Values, env.Unset, env.Clock = append(env.Values[:0], values...), unset, p.scope.DB
	for i, v := range values {
		if v == nil || i < len(unset) && unset[i] {
			continue
		}
		if t := &p.Markers[i].Type; t.Kind.IsScalar() {
			err = t.Validate(v)
		} else {
			env.Values[i], err = t.Normalize(v)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", p.Markers[i].Name, err)
		}
	}
	return nil
}

func (p *Plan) byName(params *Params) (values [][]byte, unset []bool, err error) {
	if len(params.Names) != len(params.Values) {
		return nil, nil, syntax.Invalidf("%d values were given with %d names", len(params.Values), len(params.Names))
	}
	given := make(map[string]int, len(params.Names))
	for i, name := range params.Names {
		given[name] = i
	}
	used := make([]bool, len(params.Names))
	values, unset = make([][]byte, len(p.Markers)), make([]bool, len(p.Markers))
	for m := range p.Markers {
		i, ok := given[p.Markers[m].Name]
		if unset[m] = !ok || i < len(params.Unset) && params.Unset[i]; ok {
			values[m], used[i] = params.Values[i], true
		}
	}
	if i := slices.Index(used, false); i >= 0 {
		return nil, nil, syntax.Invalidf("no bind marker has the name %s, or it is given twice", params.Names[i])
	}
	return values, unset, nil
}

// table is a definition with the engine's handles for it. A virtual table has none.
type table struct {
	*schema.Table
	handle  *ebb.Table
	columns []ebb.RawColumn
	keyLen  int // of the partition key
}

// open returns a table of the database, and a planner for a statement on it.
func (s *Scope) open(name syntax.Name, markers []term.Marker) (*table, *planner, error) {
	k, def, err := s.Table(name)
	if err != nil {
		return nil, nil, err
	}
	t := &table{Table: def, keyLen: len(def.PartitionKey()), columns: make([]ebb.RawColumn, len(def.Columns))}
	if t.handle, err = s.DB.Table(def.String()); err != nil {
		return nil, nil, err
	}
	if t.handle.Definition().ID != def.ID {
		return nil, nil, syntax.Invalidf("table %s has just been dropped", def)
	}
	for i, c := range def.Columns {
		t.columns[i] = ebb.Raw(c.Name, c.Type)
	}
	return t, &planner{Compiler: term.Compiler{Keyspace: k, Table: def, Markers: markers}, masked: s.Masked}, nil
}

// appendKey appends what selects a span of a partition, or of every partition if there is none.
func (t *table) appendKey(dst []ebb.Value, partition [][]byte, s *span) []ebb.Value {
	for i, v := range partition {
		dst = append(dst, t.columns[i].Is(v))
	}
	for i, v := range s.prefix {
		dst = append(dst, t.columns[t.keyLen+i].Is(v))
	}
	next := t.keyLen + len(s.prefix)
	if b := &s.lower; len(b.values) > 0 && b.inclusive {
		dst = append(dst, t.columns[next].AtLeast(b.values[0]))
	} else if len(b.values) > 0 {
		dst = append(dst, t.columns[next].Above(b.values[0]))
	}
	if b := &s.upper; len(b.values) > 0 && b.inclusive {
		dst = append(dst, t.columns[next].AtMost(b.values[0]))
	} else if len(b.values) > 0 {
		dst = append(dst, t.columns[next].Below(b.values[0]))
	}
	return dst
}
