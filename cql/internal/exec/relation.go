package exec

import (
	"slices"

	"github.com/ebbdb/ebb/cql/internal/syntax"
	"github.com/ebbdb/ebb/cql/internal/term"
	"github.com/ebbdb/ebb/schema"
)

// subject is the form of a relation's left side.
type subject uint8

const (
	onColumn subject = iota
	onTuple          // (a, b)
	onToken          // token(a, b)
	onPart           // c[key] or c.field
)

// relation is a compiled item of WHERE or IF.
type relation struct {
	subject subject
	name    string
	columns []int // indexes in the table's Columns
	left    *term.Term
	op      syntax.Operator
	// operand is the type of the values on the right.
	operand schema.Type
	right   []*term.Term
	// spread means that the one right term is a list of the values, as in "IN ?".
	spread bool
	// nullable relations are conditions, which may compare with null.
	nullable bool
}

func (r *relation) isEquality() bool { return r.op == syntax.Eq || r.op == syntax.In }
func (r *relation) isLower() bool    { return r.op == syntax.Gt || r.op == syntax.Ge }
func (r *relation) isRange() bool    { return r.isLower() || r.op == syntax.Lt || r.op == syntax.Le }

func (p *planner) relation(s syntax.Relation) (*relation, error) {
	r := &relation{op: s.Op, name: s.Left.String()}
	if err := p.leftSide(r, s.Left); err != nil {
		return nil, err
	}
	t, name := r.left.Type, r.name
	if e, ok := s.Left.(*syntax.Element); ok {
		name = "value(" + columnName(e.Of) + ")"
	}
	switch {
	case r.op == syntax.Contains && t.Kind.IsCollection():
		t, name = t.Elems[len(t.Elems)-1], "value("+name+")"
	case r.op == syntax.ContainsKey && t.Kind == schema.Map:
		t, name = t.Elems[0], "key("+name+")"
	case r.op == syntax.Contains, r.op == syntax.ContainsKey:
		return nil, syntax.Invalidf("cannot use %s on %s of type %s", r.op, r.name, t)
	case r.isRange() && t.Contains(schema.Duration):
		return nil, syntax.Invalidf("slice restrictions are not supported on %s: durations have no order", r.name)
	case r.subject == onToken:
		name = "partition key token"
	}
	r.operand = t
	values := []syntax.Expr{s.Right}
	if list, ok := s.Right.(*syntax.Tuple); ok && r.op == syntax.In {
		values = list.Elems
	} else if r.op == syntax.In {
		r.spread, t, name = true, term.ListOf(t), "in("+name+")"
	}
	for _, e := range values {
		right, err := p.Compile(e, t, name)
		if err != nil {
			return nil, err
		}
		r.right = append(r.right, right)
		if tuple, ok := e.(*syntax.Tuple); ok && r.subject == onTuple {
			p.nameMarkers(tuple.Elems, r.columns)
		}
	}
	return r, nil
}

// nameMarkers names each ? of "(a, b) > (?, ?)" after its column, for drivers that bind by name.
func (p *planner) nameMarkers(values []syntax.Expr, columns []int) {
	for i, e := range values {
		if m, ok := e.(*syntax.Marker); ok && m.Name == "" && i < len(columns) {
			p.Markers[m.Index].Name = p.Table.Columns[columns[i]].Name
		}
	}
}

func (p *planner) leftSide(r *relation, e syntax.Expr) (err error) {
	var names []syntax.Expr
	switch e := e.(type) {
	case *syntax.Tuple:
		r.subject, names = onTuple, e.Elems
	case *syntax.Call:
		if e.Name == "token" {
			r.subject, names = onToken, e.Args
		}
	case *syntax.Element:
		r.subject, names = onPart, []syntax.Expr{e.Of}
	case *syntax.Field:
		r.subject, names = onPart, []syntax.Expr{e.Of}
	default:
		names = []syntax.Expr{e}
	}
	if len(names) == 0 || slices.ContainsFunc(names, func(e syntax.Expr) bool { return columnName(e) == "" }) {
		return syntax.Invalidf("the left side of a relation must be a column, a tuple of columns or their token, not %.80s", e)
	}
	tuple := schema.Type{Kind: schema.Tuple, Frozen: true}
	for _, name := range names {
		i, err := p.column(columnName(name))
		if err != nil {
			return err
		}
		c := &p.Table.Columns[i]
		if p.masked && c.Mask != nil && !c.Role.IsKey() {
			return syntax.Unauthorizedf("column %s is masked, so only an unmasked connection can restrict it", c.Name)
		}
		r.columns, tuple.Elems = append(r.columns, i), append(tuple.Elems, c.Type)
	}
	c := p.withLeaf(func(e syntax.Expr) (*term.Term, error) {
		if i := slices.Index(names, e); i >= 0 {
			return p.clear(r.columns[i]), nil
		}
		return nil, nil
	})
	if r.subject == onTuple {
		r.left, err = c.Compile(e, tuple, r.name)
	} else {
		r.left, err = c.Infer(e, r.name)
	}
	return err
}

// columnName returns the name of the column that e is, or "".
func columnName(e syntax.Expr) string {
	if c, ok := e.(*syntax.Column); ok {
		return c.Name
	}
	return ""
}

// operands appends the values on the right side to dst.
func (r *relation) operands(dst [][]byte, env *term.Env) ([][]byte, error) {
	for _, t := range r.right {
		v, err := t.Eval(env)
		switch {
		case err != nil:
			return nil, err
		case v == nil && (!r.nullable || r.spread || !r.isEquality() && r.op != syntax.Ne):
			return nil, errNullCondition(r.name)
		case r.spread:
			values, err := t.Type.Split(v)
			return append(dst, values...), err
		}
		dst = append(dst, v)
	}
	return dst, nil
}

func errNullCondition(column string) error {
	return syntax.Invalidf("invalid null value in condition for column %s", column)
}

// test is a relation with its right side evaluated.
type test struct {
	*relation
	values [][]byte
}

func bindTests(relations []*relation, env *term.Env) (tests []test, err error) {
	for _, r := range relations {
		values, err := r.operands(nil, env)
		if err != nil {
			return nil, err
		}
		tests = append(tests, test{r, values})
	}
	return tests, nil
}

// allHold reports whether the row in env passes every test.
func allHold(tests []test, env *term.Env) (bool, error) {
	for _, t := range tests {
		left, err := t.left.Eval(env)
		if err != nil || !slices.ContainsFunc(t.values, func(right []byte) bool { return t.holds(left, right) }) {
			return false, err
		}
	}
	return true, nil
}

func (r *relation) holds(left, right []byte) bool {
	if r.op == syntax.Contains || r.op == syntax.ContainsKey {
		parts, _ := r.left.Type.Split(left) // stored values are valid
		first, width := 0, len(r.left.Type.Elems)
		if r.op == syntax.Contains {
			first = width - 1
		}
		for i := first; i < len(parts); i += width {
			if r.operand.Compare(parts[i], right) == 0 {
				return true
			}
		}
		return false
	}
	if r.operand.MultiCell() && isHollow(&r.operand, right) {
		right = nil
	}
	if left == nil || right == nil {
		both := left == nil && right == nil
		return r.isEquality() && both || r.op == syntax.Ne && !both
	}
	switch c := r.operand.Compare(left, right); r.op {
	case syntax.Ne:
		return c != 0
	case syntax.Lt:
		return c < 0
	case syntax.Le:
		return c <= 0
	case syntax.Gt:
		return c > 0
	case syntax.Ge:
		return c >= 0
	default:
		return c == 0
	}
}

// isHollow reports whether a value has no element or field, and so reads as null unless frozen.
func isHollow(t *schema.Type, v []byte) bool {
	parts, _ := t.Split(v)
	return !slices.ContainsFunc(parts, func(p []byte) bool { return p != nil })
}
