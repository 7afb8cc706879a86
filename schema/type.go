package schema

import (
	"slices"
	"strings"
)

// Kind is a type without its parameters.
type Kind uint8

// The kinds of type. The zero Kind is not valid. The package's comment says how to add one.
const (
	ASCII Kind = iota + 1
	Bigint
	Blob
	Boolean
	Counter
	Date
	Decimal
	Double
	Duration
	Float
	Inet
	Int
	Smallint
	Text
	Time
	Timestamp
	TimeUUID
	Tinyint
	UUID
	Varint
	List
	Set
	Map
	Tuple
	UDT
)

var kindNames = []string{
	ASCII: "ascii", Bigint: "bigint", Blob: "blob", Boolean: "boolean", Counter: "counter", Date: "date",
	Decimal: "decimal", Double: "double", Duration: "duration", Float: "float", Inet: "inet", Int: "int",
	Smallint: "smallint", Text: "text", Time: "time", Timestamp: "timestamp", TimeUUID: "timeuuid",
	Tinyint: "tinyint", UUID: "uuid", Varint: "varint", List: "list", Set: "set", Map: "map",
	Tuple: "tuple", UDT: "udt",
}

var kindSizes = [256]uint8{
	Bigint: 8, Boolean: 1, Counter: 8, Date: 4, Double: 8, Float: 4, Int: 4, Smallint: 2, Time: 8,
	Timestamp: 8, TimeUUID: 16, Tinyint: 1, UUID: 16,
}

// String returns the kind's name in CQL.
func (k Kind) String() string { return enumName(kindNames, k) }

// MarshalText implements encoding.TextMarshaler.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Kind) UnmarshalText(text []byte) error { return parseEnum(kindNames, text, k) }

// Size returns the length of the kind's values, zero-length ones aside, or 0 if it varies.
func (k Kind) Size() int { return int(kindSizes[k]) }

// IsScalar reports whether the kind takes no parameters.
func (k Kind) IsScalar() bool { return ASCII <= k && k <= Varint }

// IsCollection reports whether the kind is List, Set or Map.
func (k Kind) IsCollection() bool { return List <= k && k <= Map }

// Type is the type of a column or value.
//
// In a [Change], a user-defined type needs only its Kind, Name and Frozen: Apply fills in the rest
// from the keyspace. Apply also marks tuples, and all that lies within a frozen type, as frozen.
type Type struct {
	Kind Kind `json:"kind"`
	// Frozen collections and user-defined types are stored as one value.
	Frozen bool `json:"frozen,omitempty"`
	// Elems has the element of a list or set, the key and value of a map, or the types of the
	// fields of a tuple or user-defined type.
	Elems []Type `json:"elems,omitempty"`
	// Name and Fields name a user-defined type and its fields.
	Name   string   `json:"name,omitempty"`
	Fields []string `json:"fields,omitempty"`
}

// MultiCell reports whether each element or field of a value is a cell of its own.
func (t Type) MultiCell() bool { return !t.Frozen && (t.Kind.IsCollection() || t.Kind == UDT) }

// Equal reports whether two types are the same.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.MultiCell() == u.MultiCell() && t.Name == u.Name &&
		slices.Equal(t.Fields, u.Fields) && slices.EqualFunc(t.Elems, u.Elems, Type.Equal)
}

// Contains reports whether the type, or one within it, is of kind k.
func (t Type) Contains(k Kind) bool {
	return t.Kind == k || slices.ContainsFunc(t.Elems, func(e Type) bool { return e.Contains(k) })
}

// String returns the type as CQL spells it.
func (t Type) String() string {
	name := t.Kind.String()
	switch {
	case t.Kind == UDT:
		name = QuoteName(t.Name)
	case len(t.Elems) == 0:
		return name
	default:
		elems := make([]string, len(t.Elems))
		for i, e := range t.Elems {
			elems[i] = e.String()
		}
		name += "<" + strings.Join(elems, ", ") + ">"
	}
	if t.MultiCell() {
		return name
	}
	return "frozen<" + name + ">"
}

// uses reports whether the type is, or contains, the user-defined type of that name.
func (t Type) uses(name string) bool {
	return t.Kind == UDT && t.Name == name || slices.ContainsFunc(t.Elems, func(e Type) bool { return e.uses(name) })
}

// elem returns the type of the i-th part of a value, in the numbering of Split.
func (t *Type) elem(i int) *Type { return &t.Elems[i%len(t.Elems)] }

// Resolve checks a type and returns it in full, as a column of this keyspace would have it.
func (k *Keyspace) Resolve(t Type) (Type, error) {
	r := resolver{keyspace: k}
	return r.resolve(t, false, 1)
}

type resolver struct {
	keyspace *Keyspace
	size     int
}

func (r *resolver) resolve(t Type, frozen bool, depth int) (Type, error) {
	r.size++
	if r.size > MaxTypeSize || depth > MaxTypeDepth {
		return Type{}, invalidf("a type may nest %d levels deep and hold %d types", MaxTypeDepth, MaxTypeSize)
	}
	if err := checkArity(t); err != nil {
		return Type{}, err
	}
	if t.Kind.IsScalar() {
		return Type{Kind: t.Kind}, nil
	}
	out := Type{Kind: t.Kind, Frozen: frozen || t.Frozen || t.Kind == Tuple}
	if t.Kind == UDT {
		def := r.keyspace.Type(t.Name)
		if def == nil {
			return Type{}, notFoundf("unknown type %s.%s", r.keyspace.Name, t.Name)
		}
		out.Name = def.Name
		out.Fields = def.Fields
		t.Elems = def.Elems
	}
	for _, e := range t.Elems {
		e, err := r.resolve(e, out.Frozen, depth+1)
		if err != nil {
			return Type{}, err
		}
		out.Elems = append(out.Elems, e)
	}
	return out, checkElems(out)
}

func checkArity(t Type) error {
	want := 0
	switch {
	case t.Kind == UDT:
		return nil
	case t.Kind == Tuple:
		want = max(len(t.Elems), 1)
	case t.Kind == Map:
		want = 2
	case t.Kind.IsCollection():
		want = 1
	case !t.Kind.IsScalar():
		return invalidf("unknown kind of type %d", t.Kind)
	case t.Frozen:
		return invalidf("frozen<> is only allowed on collections, tuples and user-defined types, not on %s", t.Kind)
	}
	if len(t.Elems) != want {
		return invalidf("type %s takes %d parameters, not %d", t.Kind, want, len(t.Elems))
	}
	return nil
}

func checkElems(t Type) error {
	for i, e := range t.Elems {
		switch {
		case e.Kind == Counter:
			return invalidf("counters are not allowed inside %s", t)
		case e.MultiCell() && e.Kind == UDT:
			return invalidf("non-frozen user-defined types are not allowed inside %s", t)
		case e.MultiCell() && t.Kind != UDT:
			return invalidf("non-frozen collections are not allowed inside collections: %s", t)
		case i == 0 && (t.Kind == Set || t.Kind == Map) && e.Contains(Duration):
			return invalidf("durations have no order, so they cannot be set elements or map keys: %s", t)
		}
	}
	return nil
}
