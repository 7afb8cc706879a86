package value

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"unicode"

	"github.com/google/uuid"

	"github.com/ebbdb/ebb/cql/internal/syntax"
	"github.com/ebbdb/ebb/schema"
)

// AppendText appends a valid value as text: a scalar without quotes, anything else as a literal.
func AppendText(dst []byte, t *schema.Type, v []byte) []byte {
	if len(v) == 0 && t.Kind != schema.Blob {
		return dst
	}
	switch t.Kind {
	case schema.ASCII, schema.Text:
		return append(dst, v...)
	case schema.Tinyint, schema.Smallint, schema.Int, schema.Bigint, schema.Counter:
		return strconv.AppendInt(dst, Int(v), 10)
	case schema.Float, schema.Double:
		return appendFloat(dst, Float(v), 8*len(v))
	case schema.Varint:
		return schema.ParseVarint(v).Append(dst, 10)
	case schema.Decimal:
		return Decimal(v).Append(dst, 'G')
	case schema.Boolean:
		return strconv.AppendBool(dst, v[0] != 0)
	case schema.Blob:
		return hex.AppendEncode(append(dst, "0x"...), v)
	case schema.UUID, schema.TimeUUID:
		return append(dst, uuid.UUID(v).String()...)
	case schema.Inet:
		addr, _ := netip.AddrFromSlice(v)
		return addr.AppendTo(dst)
	case schema.Timestamp, schema.Date:
		return appendInstant(dst, t.Kind, v)
	case schema.Time:
		return appendTime(dst, Int(v))
	case schema.Duration:
		return appendDuration(dst, v)
	default:
		return AppendLiteral(dst, t, v)
	}
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	abs := math.Abs(f)
	switch {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
}

// AppendLiteral appends a valid value, or null, as a CQL literal.
func AppendLiteral(dst []byte, t *schema.Type, v []byte) []byte {
	k := t.Kind
	switch {
	case v == nil:
		return append(dst, "null"...)
	case k == schema.Text, k == schema.ASCII:
		return append(dst, syntax.Quote(string(v))...)
	case !k.IsScalar():
		return literalStyle.appendParts(dst, t, v)
	case len(v) == 0 && k != schema.Blob:
		return fmt.Appendf(dst, "blob_as_%s(0x)", k)
	case k == schema.Inet, k == schema.Timestamp, k == schema.Date, k == schema.Time:
		return append(AppendText(append(dst, '\''), t, v), '\'')
	default:
		return AppendText(dst, t, v)
	}
}

// AppendJSON appends a valid value, or null, as JSON.
func AppendJSON(dst []byte, t *schema.Type, v []byte) []byte {
	k := t.Kind
	switch {
	case v == nil:
		return append(dst, "null"...)
	case !k.IsScalar():
		return jsonStyle.appendParts(dst, t, v)
	case len(v) > 0 && (k == schema.Boolean || IsNumber(k) && isFinite(k, v)):
		return AppendText(dst, t, v)
	default:
		return appendJSONString(dst, string(AppendText(nil, t, v)))
	}
}

// IsNumber reports whether arithmetic works on the kind.
func IsNumber(k schema.Kind) bool {
	return IsInt(k) || IsFloat(k) || k == schema.Varint || k == schema.Decimal
}

// IsInt reports whether the kind is a whole number of a fixed size.
func IsInt(k schema.Kind) bool {
	return k == schema.Tinyint || k == schema.Smallint || k == schema.Int || k == schema.Bigint || k == schema.Counter
}

// IsFloat reports whether the kind is float or double.
func IsFloat(k schema.Kind) bool { return k == schema.Float || k == schema.Double }

func isFinite(k schema.Kind, v []byte) bool {
	return !IsFloat(k) || !math.IsNaN(Float(v)) && !math.IsInf(Float(v), 0)
}

// appendJSONString also escapes the control characters that JSON allows, since terminals obey them.
func appendJSONString(dst []byte, s string) []byte {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(s) // A string always encodes.
	for _, r := range string(buf.Bytes()[:buf.Len()-1]) {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			dst = fmt.Appendf(dst, `\u%04x`, r)
		} else {
			dst = append(dst, string(r)...)
		}
	}
	return dst
}

// style is a way to write collections, tuples and user-defined types.
type style bool

const literalStyle, jsonStyle style = false, true

func (s style) punctuation(k schema.Kind) (brackets, comma, colon string) {
	switch {
	case s == jsonStyle && (k == schema.Map || k == schema.UDT):
		return "{}", ",", ":"
	case s == jsonStyle:
		return "[]", ",", ":"
	case k == schema.List:
		return "[]", ", ", ": "
	case k == schema.Tuple:
		return "()", ", ", ": "
	default:
		return "{}", ", ", ": "
	}
}

func (s style) appendParts(dst []byte, t *schema.Type, v []byte) []byte {
	brackets, comma, colon := s.punctuation(t.Kind)
	parts, _ := t.Split(v) // The value is valid.
	dst = append(dst, brackets[0])
	for i, part := range parts {
		elem := &t.Elems[i%len(t.Elems)]
		if t.Kind == schema.Map && i%2 == 1 {
			dst = append(dst, colon...)
		} else if i > 0 {
			dst = append(dst, comma...)
		}
		if t.Kind == schema.UDT {
			dst = append(s.appendName(dst, t.Fields[i]), colon...)
		}
		switch {
		case s == literalStyle:
			dst = AppendLiteral(dst, elem, part)
		case t.Kind == schema.Map && i%2 == 0:
			dst = appendJSONString(dst, string(AppendText(nil, elem, part)))
		default:
			dst = AppendJSON(dst, elem, part)
		}
	}
	return append(dst, brackets[1])
}

func (s style) appendName(dst []byte, name string) []byte {
	if s == jsonStyle {
		return appendJSONString(dst, name)
	}
	return append(dst, schema.QuoteName(name)...)
}
