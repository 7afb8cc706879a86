package cql

import (
	"context"

	"github.com/ebbdb/ebb/cql/internal/ddl"
	"github.com/ebbdb/ebb/cql/internal/memory"
	"github.com/ebbdb/ebb/cql/internal/syntax"
	"github.com/ebbdb/ebb/cql/internal/term"
	"github.com/ebbdb/ebb/cql/internal/value"
	"github.com/ebbdb/ebb/schema"
)

// AppendText appends a valid serialized value as text that [ParseText] reads back. Scalars have no
// quotes, timestamps are RFC 3339 in UTC, blobs start with 0x, and collections, tuples and
// user-defined types are CQL literals. Null, and a zero-length value other than a blob, append nothing.
// Control characters are not escaped.
func AppendText(dst []byte, t *schema.Type, v []byte) []byte {
	if v == nil {
		return dst
	}
	return value.AppendText(dst, t, v)
}

// ParseText appends to dst the valid, normalized value of type t that text stands for, and never
// returns nil without an error. It reads what [AppendText] writes and what CQL allows in a constant:
// a timestamp may have a space for its T and lack its time or zone, which is then UTC. Empty text is
// the zero-length value, if the type has one.
func ParseText(dst []byte, t *schema.Type, text string) ([]byte, error) {
	if dst == nil {
		dst = []byte{}
	}
	if text == "" {
		return dst, classify(t.Validate(nil))
	}
	if t.Kind.IsScalar() {
		v, err := value.Parse(dst, t.Kind, text)
		return v, classify(err)
	}
	v, err := parseLiteral(t, text)
	if err != nil {
		return nil, classify(syntax.Invalidf("cannot read %.60q as %s: %v", text, t, err))
	}
	return append(dst, v...), nil
}

func parseLiteral(t *schema.Type, text string) ([]byte, error) {
	meter := memory.New(context.Background())
	e, err := syntax.ParseExpr(meter, text)
	if err != nil {
		return nil, err
	}
	compiler := term.Compiler{Meter: meter}
	literal, err := compiler.Compile(e, *t, "the value")
	if err != nil {
		return nil, err
	}
	v, err := literal.Eval(&term.Env{Meter: meter})
	if v == nil && err == nil {
		err = syntax.Invalidf("it is null")
	}
	return v, err
}

// AppendJSON appends a valid serialized value, or null, as JSON with no control characters. Numbers
// and booleans are themselves; lists, sets and tuples are arrays; maps and user-defined types are
// objects. All else, map keys, NaN and the infinities included, is a string as [AppendText] has it.
func AppendJSON(dst []byte, t *schema.Type, v []byte) []byte { return value.AppendJSON(dst, t, v) }

// Marshal returns a Go value as a valid serialized value of type t, or nil for null.
// docs/cql.md lists the Go types that each CQL type takes.
func Marshal(t *schema.Type, x any) ([]byte, error) {
	v, err := marshal([]byte{}, t, x)
	if v != nil {
		v, err = normalize(t, v)
	}
	return v, classify(err)
}

func normalize(t *schema.Type, v []byte) ([]byte, error) {
	if t.Kind.IsScalar() {
		return v, t.Validate(v)
	}
	return term.Normalize(memory.New(context.Background()), t, v)
}

func marshal(dst []byte, t *schema.Type, x any) ([]byte, error) {
	if text, ok := x.(string); ok && !t.Kind.IsScalar() {
		v, err := parseLiteral(t, text)
		return append(dst, v...), err
	}
	return value.Marshal(dst, t, x)
}

// Unmarshal returns a valid serialized value as a Go value, or nil for null.
// docs/cql.md lists the Go type that each CQL type gives.
func Unmarshal(t *schema.Type, v []byte) any { return value.Unmarshal(t, v) }

// OptionMaps returns the table options that CQL shows as maps, as DESCRIBE has them.
func OptionMaps(o *schema.Options) (caching, compaction, compression map[string]string) {
	return ddl.CachingMap(o.Caching), ddl.CompactionMap(o.Compaction), ddl.CompressionMap(o.Compression)
}
