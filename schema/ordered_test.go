package schema_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/ebbdb/ebb/internal/testkit/schematest"
	"github.com/ebbdb/ebb/schema"
)

// reference is Cassandra's clustering order, written without the ordered encoding.
func reference(t *schema.Type, a, b []byte) int {
	if len(a) == 0 || len(b) == 0 {
		return cmp.Compare(min(len(a), 1), min(len(b), 1))
	}
	switch t.Kind {
	case schema.Tinyint, schema.Smallint, schema.Int, schema.Bigint, schema.Timestamp, schema.Varint:
		return schema.ParseVarint(a).Cmp(schema.ParseVarint(b))
	case schema.Decimal:
		return rational(a).Cmp(rational(b))
	case schema.Boolean:
		return cmp.Compare(min(a[0], 1), min(b[0], 1))
	case schema.Float, schema.Double:
		return slices.Compare(floatRank(a), floatRank(b))
	case schema.UUID, schema.TimeUUID:
		return slices.Compare(uuidRank(t.Kind, a), uuidRank(t.Kind, b))
	case schema.List, schema.Set, schema.Map, schema.Tuple, schema.UDT:
		x, _ := t.Split(a)
		y, _ := t.Split(b)
		for i := range min(len(x), len(y)) {
			switch {
			case x[i] == nil && y[i] == nil:
			case x[i] == nil:
				return -1
			case y[i] == nil:
				return 1
			default:
				if c := reference(&t.Elems[i%len(t.Elems)], x[i], y[i]); c != 0 {
					return c
				}
			}
		}
		return cmp.Compare(len(x), len(y))
	default:
		return bytes.Compare(a, b)
	}
}

func rational(v []byte) *big.Rat {
	scale := int64(int32(binary.BigEndian.Uint32(v)))
	power := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(max(scale, -scale)), nil))
	if scale > 0 {
		power.Inv(power)
	}
	return power.Mul(power, new(big.Rat).SetInt(schema.ParseVarint(v[4:])))
}

func floatRank(v []byte) []float64 {
	f := float64(math.Float32frombits(binary.BigEndian.Uint32(v)))
	if len(v) == 8 {
		f = math.Float64frombits(binary.BigEndian.Uint64(v))
	}
	if math.IsNaN(f) {
		return []float64{1}
	}
	return []float64{0, f, math.Copysign(1, f)}
}

func uuidRank(kind schema.Kind, v []byte) []int64 {
	id := uuid.UUID(v)
	rank := []int64{int64(id.Version())}
	if id.Version() == 1 {
		rank, v = append(rank, int64(id.Time())), v[8:]
	}
	for _, b := range v {
		if kind == schema.TimeUUID {
			rank = append(rank, int64(int8(b)))
		} else {
			rank = append(rank, int64(b))
		}
	}
	return rank
}

func TestOrderedEncodingSortsAsCassandraDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			typ := schematest.KeyType(2).Draw(t, "type")
			a, b := schematest.Value(&typ).Draw(t, "a"), schematest.Value(&typ).Draw(t, "b")
			want := reference(&typ, a, b)
			if got := typ.Compare(a, b); got != want {
				t.Fatalf("Compare = %d, want %d", got, want)
			}
			for _, desc := range []bool{false, true} {
				x, y := typ.AppendOrdered(nil, a, desc), typ.AppendOrdered(nil, b, desc)
				if got := bytes.Compare(x, y); got != want || want != 0 && bytes.HasPrefix(x, y) || x[0] == 0 || x[0] == 0xFF {
					t.Fatalf("encodings %x and %x compare as %d, want %d", x, y, got, want)
				}
				v, rest, err := typ.DecodeOrdered([]byte("kept"), append(x, y...), desc)
				if err != nil || !bytes.Equal(rest, y) || string(v[:4]) != "kept" || typ.Validate(v[4:]) != nil || reference(&typ, v[4:], a) != 0 {
					t.Fatalf("decoding %x gives %x, %x, %v", x, v, rest, err)
				}
				want = -want
			}
		}
	})
}

func TestDamagedEncodingsAreErrors(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := schematest.KeyType(2).Draw(t, "type")
		enc := typ.AppendOrdered(nil, schematest.Value(&typ).Draw(t, "value"), false)
		for n := range enc {
			if _, _, err := typ.DecodeOrdered(nil, enc[:n], false); err == nil {
				t.Fatalf("%x decodes when cut to %d bytes", enc, n)
			}
			damaged := slices.Clone(enc)
			damaged[n] ^= 0x41
			_, _, _ = typ.DecodeOrdered(nil, damaged, false) // must not panic
		}
	})
}

func TestDocumentedEncodings(t *testing.T) {
	tuple := schema.Type{Kind: schema.Tuple, Elems: []schema.Type{{Kind: schema.Int}, {Kind: schema.Tinyint}, {Kind: schema.Int}}}
	for _, c := range []struct {
		typ                       schema.Type
		value, encoded, canonical string
	}{
		{schema.Type{Kind: schema.Int}, "fffffffe", "407ffffffe", "fffffffe"},
		{schema.Type{Kind: schema.Text}, "6869", "4068690001", "6869"},
		{schema.Type{Kind: schema.Varint}, "ffff7f", "407dff7f", "ff7f"},
		{schema.Type{Kind: schema.Decimal}, "00000002 04e2", "40 03 8000000002 313235 0001", "00000001 7d"},
		{schema.Type{Kind: schema.Decimal}, "00000001 03e8", "40 03 8000000003 31 0001", "00000000 64"},
		{schema.Type{Kind: schema.Decimal}, "80000000 0a", "40 03 8080000002 31 0001", "80000000 0a"},
		{tuple, "ffffffff 00000001 01", "40 10 4081 08", "ffffffff 00000001 01 ffffffff"},
	} {
		enc := c.typ.AppendOrdered(nil, unhex(t, c.value), false)
		v, _, err := c.typ.DecodeOrdered(nil, enc, false)
		if !bytes.Equal(enc, unhex(t, c.encoded)) || !bytes.Equal(v, unhex(t, c.canonical)) {
			t.Errorf("%s %s encodes as %x and decodes as %x, %v", c.typ, c.value, enc, v, err)
		}
	}
}

func TestScalarsDoNotAllocate(t *testing.T) {
	enc, out := make([]byte, 0, 64), make([]byte, 0, 64)
	for _, kind := range []schema.Kind{schema.Text, schema.Timestamp, schema.Double, schema.UUID} {
		typ, v := schema.Type{Kind: kind}, make([]byte, cmp.Or(kind.Size(), 5))
		if n := testing.AllocsPerRun(10, func() {
			_, _, _ = typ.DecodeOrdered(out, typ.AppendOrdered(enc, v, true), true)
			_, _ = typ.Validate(v), typ.Compare(v, v)
		}); n > 0 {
			t.Errorf("%s takes %v allocations", kind, n)
		}
	}
}

func TestValuesAreValidatedAndNormalized(t *testing.T) {
	tiny := schema.Type{Kind: schema.Tinyint}
	set := schema.Type{Kind: schema.Set, Elems: []schema.Type{tiny}}
	const bad = "bad"
	for _, c := range []struct {
		typ         schema.Type
		value, want string
	}{
		{schema.Type{Kind: schema.Int}, "", ""},
		{schema.Type{Kind: schema.Int}, "000001", bad},
		{tiny, "", bad},
		{schema.Type{Kind: schema.Text}, "c3", bad},
		{schema.Type{Kind: schema.ASCII}, "c3a9", bad},
		{schema.Type{Kind: schema.Inet}, "0102030405", bad},
		{schema.Type{Kind: schema.Decimal}, "00000001", bad},
		{schema.Type{Kind: schema.TimeUUID}, "4327529fb6454d00b883ec39ae448bb8", bad},
		{schema.Type{Kind: schema.Duration}, "02 04 f0 77359400", "02 04 f0 77359400"},
		{schema.Type{Kind: schema.Duration}, "02 01 00", bad},
		{set, "7fffffff", bad},
		{set, "00000001 ffffffff", bad},
		{set, "00000000 00", bad},
		{set, "00000003 0000000101 00000001ff 0000000101", "00000002 00000001ff 0000000101"},
		{
			schema.Type{Kind: schema.Map, Elems: []schema.Type{tiny, set}},
			"00000002 0000000101 00000004 00000000 0000000101 0000000e 00000002 0000000102 0000000101",
			"00000001 0000000101 0000000e 00000002 0000000101 0000000102",
		},
	} {
		got, err := c.typ.Normalize(unhex(t, c.value))
		if (err != nil) != (c.want == bad) || (c.typ.Validate(unhex(t, c.value)) != nil) != (c.want == bad) ||
			err == nil && !bytes.Equal(got, unhex(t, c.want)) {
			t.Errorf("%s %s gives %x, %v; want %s", c.typ, c.value, got, err, c.want)
		}
	}
}
