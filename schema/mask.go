package schema

import (
	"crypto"
	_ "crypto/md5" // for mask_hash, as are the others
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha3"
	_ "crypto/sha512"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf16"
)

// MaskFunc names a masking function.
type MaskFunc string

// The masking functions, with the arguments that follow the masked value.
const (
	MaskNull    MaskFunc = "mask_null"    // none
	MaskDefault MaskFunc = "mask_default" // none
	MaskReplace MaskFunc = "mask_replace" // the replacement
	MaskInner   MaskFunc = "mask_inner"   // how many to keep at the start and at the end, and optionally the padding
	MaskOuter   MaskFunc = "mask_outer"   // how many to hide at the start and at the end, and optionally the padding
	MaskHash    MaskFunc = "mask_hash"    // optionally the algorithm
)

// Mask is a masking function with its arguments, the masked value aside.
type Mask struct {
	Func MaskFunc `json:"func"`
	// Args are serialized values of the types that MaskFunc.Params gives.
	Args [][]byte `json:"args,omitempty"`
}

// Params returns the types of the n arguments that follow a masked value of type t.
func (f MaskFunc) Params(t Type, n int) ([]Type, error) {
	var params []Type
	least := 0
	switch f {
	case MaskNull, MaskDefault:
	case MaskReplace:
		params = []Type{t}
		least = 1
	case MaskInner, MaskOuter:
		if t.Kind != Text && t.Kind != ASCII {
			return nil, invalidf("%s masks text and ascii, not %s", f, t)
		}
		params = []Type{{Kind: Int}, {Kind: Int}, {Kind: t.Kind}}
		least = 2
	case MaskHash:
		params = []Type{{Kind: Text}}
	default:
		return nil, invalidf("%s is not a masking function", f)
	}
	if n < least || n > len(params) {
		return nil, invalidf("invalid number of arguments for %s: %d after the masked value", f, n)
	}
	return params[:n], nil
}

// Result returns the type that masking a value of type t gives.
func (f MaskFunc) Result(t Type) Type {
	if f == MaskHash {
		return Type{Kind: Blob}
	}
	return t
}

// Apply masks a value of type t, which may be null. The result may alias the mask's arguments.
func (m *Mask) Apply(t *Type, value []byte) ([]byte, error) {
	switch m.Func {
	case MaskDefault:
		return defaultValue(t), nil
	case MaskReplace:
		return m.arg(0), nil
	case MaskInner, MaskOuter:
		return m.pad(value)
	case MaskHash:
		return m.hash(value)
	default:
		return nil, nil
	}
}

func (m *Mask) arg(i int) []byte {
	if i < len(m.Args) {
		return m.Args[i]
	}
	return nil
}

func (m *Mask) count(i int) int {
	if len(m.arg(i)) != 4 {
		return 0
	}
	return max(0, int(int32(binary.BigEndian.Uint32(m.arg(i)))))
}

// pad counts in UTF-16 code units, as Cassandra does.
func (m *Mask) pad(value []byte) ([]byte, error) {
	padding := []uint16{'*'}
	if arg := m.arg(2); arg != nil {
		padding = utf16.Encode([]rune(string(arg)))
	}
	if len(padding) != 1 {
		return nil, invalidf("the padding of %s must be a single character, not %q", m.Func, m.arg(2))
	}
	if len(value) == 0 {
		return value, nil
	}
	units := utf16.Encode([]rune(string(value)))
	begin := m.count(0)
	end := len(units) - m.count(1)
	for i := range units {
		if inner := begin <= i && i < end; inner == (m.Func == MaskInner) {
			units[i] = padding[0]
		}
	}
	return []byte(string(utf16.Decode(units))), nil
}

var digests = []crypto.Hash{
	crypto.MD5, crypto.SHA1, crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512, crypto.SHA512_224,
	crypto.SHA512_256, crypto.SHA3_224, crypto.SHA3_256, crypto.SHA3_384, crypto.SHA3_512,
}

func (m *Mask) hash(value []byte) ([]byte, error) {
	name := "SHA-256"
	if arg := m.arg(0); arg != nil {
		name = string(arg)
	}
	i := slices.IndexFunc(digests, func(h crypto.Hash) bool { return strings.EqualFold(h.String(), name) })
	if i < 0 {
		return nil, invalidf("unknown hash algorithm %q: use one of %v", name, digests)
	}
	if value == nil {
		return nil, nil
	}
	h := digests[i].New()
	_, _ = h.Write(value) // never fails
	return h.Sum(nil), nil
}

func defaultValue(t *Type) []byte {
	switch t.Kind {
	case ASCII, Text:
		return []byte("****")
	case Date:
		return []byte{0x80, 0, 0, 0}
	case Varint:
		return make([]byte, 1)
	case Duration:
		return make([]byte, 3)
	case Inet, List, Set, Map:
		return make([]byte, 4)
	case Decimal:
		return make([]byte, 5)
	case TimeUUID: // the lowest of the Unix epoch
		return []byte("\x13\x81\x40\x00\x1d\xd2\x11\xb2\x80\x80\x80\x80\x80\x80\x80\x80")
	case Tuple, UDT:
		parts := make([][]byte, len(t.Elems))
		for i := range parts {
			parts[i] = defaultValue(&t.Elems[i])
		}
		return t.Join(nil, parts)
	default:
		return make([]byte, t.Kind.Size())
	}
}

// checked returns a copy of the mask if it suits a column of type t. A nil mask suits any.
func (m *Mask) checked(t Type) (*Mask, error) {
	if m == nil {
		return m, nil
	}
	params, err := m.Func.Params(t, len(m.Args))
	if err != nil {
		return nil, err
	}
	if result := m.Func.Result(t); !result.Equal(t) {
		return nil, invalidf("%s returns %s, so it cannot mask a column of type %s", m.Func, result, t)
	}
	out := &Mask{Func: m.Func}
	for i, arg := range m.Args {
		if arg != nil {
			if arg, err = params[i].normalizePart(slices.Clone(arg)); err != nil {
				return nil, invalidf("argument %d of %s: %w", i+1, m.Func, err)
			}
		}
		out.Args = append(out.Args, arg)
	}
	_, err = out.Apply(&t, nil)
	return out, err
}
