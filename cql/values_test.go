package cql_test

import (
	"encoding/json"
	"errors"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/ebbdb/ebb/cql"
	"github.com/ebbdb/ebb/internal/testkit/schematest"
	"github.com/ebbdb/ebb/schema"
)

func of(kind schema.Kind, elems ...schema.Kind) *schema.Type {
	t := &schema.Type{Kind: kind}
	for _, e := range elems {
		t.Elems = append(t.Elems, schema.Type{Kind: e})
	}
	return t
}

func TestValuesSurviveText(t *testing.T) {
	types := rapid.OneOf(schematest.KeyType(0), schematest.KeyType(2), rapid.Just(*of(schema.Duration)))
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			typ := types.Draw(t, "type")
			v := schematest.Value(&typ).Draw(t, "value")
			text := string(cql.AppendText(nil, &typ, v))
			back, err := cql.ParseText(nil, &typ, text)
			if err != nil || typ.Kind.IsScalar() && typ.Compare(v, back) != 0 {
				t.Fatalf("%s %x is %q, which reads as %x, %v", typ, v, text, back, err)
			}
			if j := cql.AppendJSON(nil, &typ, v); !json.Valid(j) || strings.ContainsFunc(string(j), unicode.IsControl) {
				t.Fatalf("%s %x gives the JSON %q", typ, v, j)
			}
			if again := string(cql.AppendText(nil, &typ, back)); again != text {
				t.Fatalf("%s %q comes back as %q", typ, text, again)
			}
		}
	})
}

func TestParseText(t *testing.T) {
	for _, c := range []struct {
		typ        *schema.Type
		text, want string // as JSON; empty if refused
	}{
		{of(schema.Timestamp), "2011-02-03 04:05+0100", `"2011-02-03T03:05:00Z"`},
		{of(schema.Timestamp), "2011-02-03T04:05:06.789123-02:30", `"2011-02-03T06:35:06.789Z"`},
		{of(schema.Timestamp), "2011-2-3 4:05:06 UTC", `"2011-02-03T04:05:06Z"`},
		{of(schema.Timestamp), "2011-02-03-0100", `"2011-02-03T01:00:00Z"`},
		{of(schema.Timestamp), "-1", `"1969-12-31T23:59:59.999Z"`},
		{of(schema.Timestamp), "2011-02-30", ""},
		{of(schema.Timestamp), "03/04/2024", ""},
		{of(schema.Timestamp), "2011-02-03 04:05 PST", ""},
		{of(schema.Date), "1969-07-20", `"1969-07-20"`},
		{of(schema.Time), "08:12:54.12", `"08:12:54.120000000"`},
		{of(schema.Time), "24:00:00", ""},
		{of(schema.Duration), "P1Y2M3DT4H", `"1y2mo3d4h"`},
		{of(schema.Duration), "-2W90m5µs", `"-14d1h30m5us"`},
		{of(schema.Duration), "P0001-02-03T04:05:06", `"1y2mo3d4h5m6s"`},
		{of(schema.Duration), "1s1h", ""},
		{of(schema.Duration), "999999999y", ""},
		{of(schema.Double), "1,5", ""},
		{of(schema.Double), "0x1p2", ""},
		{of(schema.Double), "-Infinity", `"-Infinity"`},
		{of(schema.Float), "30.02", "30.02"},
		{of(schema.Decimal), "1.50", "1.50"},
		{of(schema.Tinyint), "128", ""},
		{of(schema.ASCII), "é", ""},
		{of(schema.Text), "<\x1b\u009b>", `"<\u001b\u009b>"`},
		{of(schema.Map, schema.Int, schema.Text), "{2: 'b', -1: 'a'}", `{"-1":"a","2":"b"}`},
		{of(schema.List, schema.Int), "[?]", ""},
	} {
		v, err := cql.ParseText(nil, c.typ, c.text)
		if c.want == "" && !errors.Is(err, cql.ErrInvalid) || c.want != "" && string(cql.AppendJSON(nil, c.typ, v)) != c.want {
			t.Errorf("%s %q gives %s, %v; want %s", c.typ, c.text, cql.AppendJSON(nil, c.typ, v), err, c.want)
		}
	}
}

func TestGoValues(t *testing.T) {
	id, at := uuid.New(), time.Date(2024, 3, 4, 5, 6, 7, 0, time.UTC)
	point := of(schema.UDT, schema.Int, schema.Int)
	point.Fields = []string{"x", "y"}
	type refused struct{}
	for _, c := range []struct {
		typ      *schema.Type
		in, want any
	}{
		{of(schema.Int), uint8(7), int64(7)},
		{of(schema.Int), (*int)(nil), nil},
		{of(schema.Int), 1 << 31, refused{}},
		{of(schema.Int), 1.5, refused{}},
		{of(schema.Text), 1, refused{}},
		{of(schema.Text), "", ""},
		{of(schema.Text), "\xff", refused{}},
		{of(schema.Float), 1e100, refused{}},
		{of(schema.Double), 2, 2.0},
		{of(schema.Boolean), true, true},
		{of(schema.Varint), big.NewInt(-300), "-300"},
		{of(schema.Decimal), 0.1, "0.1"},
		{of(schema.UUID), id, id.String()},
		{of(schema.UUID), [16]byte(id), id.String()},
		{of(schema.Inet), netip.IPv6Loopback(), "::1"},
		{of(schema.Timestamp), &at, at},
		{of(schema.Date), at, at.Truncate(24 * time.Hour)},
		{of(schema.Time), time.Hour, time.Hour},
		{of(schema.Duration), 90 * time.Second, "1m30s"},
		{of(schema.Set, schema.Text), []string{"b", "a", "b"}, []string{"a", "b"}},
		{of(schema.List, schema.Int), "[1, 2]", []int64{1, 2}},
		{of(schema.List, schema.Int), []any{nil}, refused{}},
		{of(schema.Map, schema.Text, schema.Double), map[string]float64{"a": 1}, map[string]float64{"a": 1}},
		{of(schema.Map, schema.Blob, schema.Blob), "{0x01: 0x02}", map[string][]byte{"0x01": {2}}},
		{of(schema.Tuple, schema.Int, schema.Text), []any{nil, "a"}, []any{nil, "a"}},
		{point, map[string]int{"y": 1}, map[string]any{"x": nil, "y": int64(1)}},
		{point, map[string]int{"z": 1}, refused{}},
	} {
		var got any = refused{}
		v, err := cql.Marshal(c.typ, c.in)
		if !errors.Is(err, cql.ErrInvalid) {
			got = cql.Unmarshal(c.typ, v)
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s %#v gives %#v, %v; want %#v", c.typ, c.in, got, err, c.want)
		}
	}
}
