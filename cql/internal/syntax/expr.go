package syntax

import (
	"strings"

	"github.com/ebbdb/ebb/schema"
)

// Expr is a pointer to one of the expression types below. Terms and selectors share one grammar,
// and the planner decides where a column may appear. String gives the name of a result column.
type Expr interface{ String() string }

// LiteralKind is the form of a constant.
type LiteralKind uint8

// The forms of constants.
const (
	Null LiteralKind = iota
	String
	Integer
	Float
	Boolean
	UUID
	Blob
	Duration
)

func (k LiteralKind) String() string {
	return [...]string{"NULL", "STRING", "INTEGER", "FLOAT", "BOOLEAN", "UUID", "HEX", "DURATION"}[k]
}

type (
	// Literal is a constant. The Text of a string is without quotes.
	Literal struct {
		Kind LiteralKind
		Text string
	}
	// Marker is ? or :name. Markers are numbered from 0 in the order of the text.
	Marker struct {
		Index int
		Name  string
	}
	// Column is the name of a column.
	Column struct{ Name string }
	// List is [a, b].
	List struct{ Elems []Expr }
	// Set is {a, b}, and also {}, which may stand for a map.
	Set struct{ Elems []Expr }
	// Map is {k: v}. Elems has keys and values in turn.
	Map struct{ Elems []Expr }
	// Tuple is (a, b), and also one expression in brackets.
	Tuple struct{ Elems []Expr }
	// Record is {field: v}, a value of a user-defined type.
	Record struct {
		Fields []string
		Elems  []Expr
	}
	// Call is a call of a function. count(*) has no Args.
	Call struct {
		Name string
		Args []Expr
	}
	// Hint is (type) x.
	Hint struct {
		Type Type
		Of   Expr
	}
	// Cast is CAST(x AS type).
	Cast struct {
		Type Type
		Of   Expr
	}
	// Element is x[key].
	Element struct{ Of, Key Expr }
	// Field is x.name.
	Field struct {
		Of   Expr
		Name string
	}
	// Negation is -x.
	Negation struct{ Of Expr }
	// Arithmetic is x + y, or the same with -, *, / or %.
	Arithmetic struct {
		Op          byte
		Left, Right Expr
	}
)

func (e *Literal) String() string {
	if e.Kind == String {
		return Quote(e.Text)
	}
	return e.Text
}

func (e *Marker) String() string {
	if e.Name == "" {
		return "?"
	}
	return ":" + e.Name
}

func (e *Map) String() string {
	entries := make([]string, len(e.Elems)/2)
	for i := range entries {
		entries[i] = e.Elems[2*i].String() + ": " + e.Elems[2*i+1].String()
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

func (e *Record) String() string {
	entries := make([]string, len(e.Elems))
	for i := range entries {
		entries[i] = e.Fields[i] + ": " + e.Elems[i].String()
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

func (e *Column) String() string   { return e.Name }
func (e *List) String() string     { return "[" + join(e.Elems) + "]" }
func (e *Set) String() string      { return "{" + join(e.Elems) + "}" }
func (e *Tuple) String() string    { return "(" + join(e.Elems) + ")" }
func (e *Call) String() string     { return e.Name + "(" + join(e.Args) + ")" }
func (e *Hint) String() string     { return "(" + e.Type.String() + ")" + e.Of.String() }
func (e *Cast) String() string     { return "cast(" + e.Of.String() + " as " + e.Type.String() + ")" }
func (e *Element) String() string  { return e.Of.String() + "[" + e.Key.String() + "]" }
func (e *Field) String() string    { return e.Of.String() + "." + e.Name }
func (e *Negation) String() string { return "-" + e.Of.String() }

func (e *Arithmetic) String() string {
	return e.Left.String() + " " + string(e.Op) + " " + e.Right.String()
}

func join(exprs []Expr) string {
	texts := make([]string, len(exprs))
	for i, e := range exprs {
		texts[i] = e.String()
	}
	return strings.Join(texts, ", ")
}

// Quote returns text as a string constant.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// NativeKind returns the scalar type of that name, given in lower case.
func NativeKind(name string) (schema.Kind, bool) {
	if name == "varchar" {
		return schema.Text, true
	}
	var k schema.Kind
	err := k.UnmarshalText([]byte(name))
	return k, err == nil && k.IsScalar()
}
