// Package schematest generates types, values and schemas for property tests.
package schematest

import (
	"encoding/binary"
	"math"
	"slices"

	"pgregory.net/rapid"

	"github.com/ebbdb/ebb/schema"
)

// KeyType generates the types that a primary key may have, nested up to depth levels.
func KeyType(depth int) *rapid.Generator[schema.Type] {
	return rapid.Custom(func(t *rapid.T) schema.Type {
		if depth == 0 || rapid.IntRange(0, 2).Draw(t, "scalar") < 2 {
			var kinds []schema.Kind
			for k := range schema.Kind(math.MaxUint8) {
				if k.IsScalar() && k != schema.Counter && k != schema.Duration {
					kinds = append(kinds, k)
				}
			}
			return schema.Type{Kind: rapid.SampledFrom(kinds).Draw(t, "kind")}
		}
		kind := rapid.SampledFrom([]schema.Kind{schema.List, schema.Set, schema.Map, schema.Tuple}).Draw(t, "kind")
		n := map[schema.Kind]int{schema.List: 1, schema.Set: 1, schema.Map: 2, schema.Tuple: 3}[kind]
		return schema.Type{Kind: kind, Frozen: true, Elems: rapid.SliceOfN(KeyType(depth-1), n, n).Draw(t, "elems")}
	})
}

// Value generates valid, normalized values, which often share a prefix or lie at an edge.
func Value(typ *schema.Type) *rapid.Generator[[]byte] {
	return rapid.Custom(func(t *rapid.T) []byte {
		if rapid.IntRange(0, 15).Draw(t, "empty") == 7 && typ.Validate(nil) == nil {
			return []byte{}
		}
		if typ.Kind.IsScalar() {
			return scalar(t, typ.Kind)
		}
		n := rapid.IntRange(0, 3).Draw(t, "entries") * len(typ.Elems)
		if !typ.Kind.IsCollection() {
			n = rapid.IntRange(1, len(typ.Elems)).Draw(t, "fields")
		}
		parts := make([][]byte, n)
		for i := range parts {
			if typ.Kind.IsCollection() || rapid.Bool().Draw(t, "present") {
				parts[i] = Value(&typ.Elems[i%len(typ.Elems)]).Draw(t, "part")
			}
		}
		v, err := typ.Normalize(typ.Join(nil, parts))
		if err != nil {
			t.Fatal(err)
		}
		return v
	})
}

func scalar(t *rapid.T, kind schema.Kind) []byte {
	bytes := func(least, most int) []byte {
		edge := rapid.SampledFrom([]byte{0, 1, 10, 100, 0x7F, 0x80, 0xF0, 0xFF})
		return append([]byte{}, rapid.SliceOfN(rapid.OneOf(edge, rapid.Byte()), least, most).Draw(t, "bytes")...)
	}
	switch kind {
	case schema.Text:
		return []byte(rapid.StringN(0, 4, -1).Draw(t, "text"))
	case schema.ASCII:
		return []byte(rapid.StringMatching(`[\x00a'"\\\x7f]{0,4}`).Draw(t, "ascii"))
	case schema.Blob:
		return bytes(0, 4)
	case schema.Inet:
		return slices.Repeat(bytes(4, 4), rapid.SampledFrom([]int{1, 4}).Draw(t, "words"))
	case schema.Varint:
		return slices.Repeat(bytes(1, 3), rapid.SampledFrom([]int{1, 1, 1, 63, 127}).Draw(t, "repeats"))
	case schema.Decimal:
		return append(binary.BigEndian.AppendUint32(nil, uint32(rapid.Int32Range(-9, 9).Draw(t, "scale"))), bytes(1, 3)...)
	case schema.Duration:
		sign := rapid.SampledFrom([]int32{1, -1}).Draw(t, "sign")
		return schema.AppendDuration(nil, sign*rapid.Int32Min(0).Draw(t, "months"), sign*rapid.Int32Min(0).Draw(t, "days"),
			int64(sign)*rapid.Int64Min(0).Draw(t, "nanos"))
	case schema.Time:
		return binary.BigEndian.AppendUint64(nil, rapid.Uint64Max(86_400e9-1).Draw(t, "nanos"))
	default:
		v := bytes(kind.Size(), kind.Size())
		if kind == schema.TimeUUID || kind == schema.UUID && rapid.Bool().Draw(t, "timed") {
			v[6] = v[6]&0xF | 0x10
		}
		return v
	}
}

// Schema generates a schema by making random changes and passing over those that are refused.
func Schema() *rapid.Generator[*schema.Schema] {
	return rapid.Custom(func(t *rapid.T) *schema.Schema {
		keyspace := rapid.SampledFrom([]string{"ks", "Ks", "1st", "keyspace"}).Draw(t, "keyspace")
		s, err := new(schema.Schema).Apply(schema.Env{Datacenters: []string{"east", "it's west"}}, schema.CreateKeyspace{
			Name: keyspace, DurableWrites: new(rapid.Bool().Draw(t, "durable")),
			Replication: rapid.SampledFrom([]map[string]string{
				nil, {"class": "NetworkTopologyStrategy", "replication_factor": "3/1", "north": "2"},
			}).Draw(t, "replication"),
		})
		if err != nil {
			t.Fatal(err)
		}
		for range 24 {
			if next, err := s.Apply(schema.Env{Now: 1}, change(t, s.Keyspace(keyspace))); err == nil {
				s = next
			}
		}
		return s
	})
}

var names = rapid.SampledFrom([]string{"a", "b", "key", "static", "select", "Mixed", `q"uote`, "two words", "é", "9", "P1D", "count"})

func change(t *rapid.T, k *schema.Keyspace) schema.Change {
	table := rapid.SampledFrom([]string{"t", "T", "table", "2nd"}).Draw(t, "table")
	name := names.Draw(t, "name")
	renames := []schema.Rename{{From: names.Draw(t, "from"), To: names.Draw(t, "to")}}
	fields := []schema.Field{{Name: names.Draw(t, "field"), Type: column(t, k, "", schema.Regular).Type}}
	create := schema.CreateTable{Keyspace: k.Name, Name: table, Options: options(t), CompactStorage: rapid.IntRange(0, 5).Draw(t, "compact") == 3}
	for i, name := range rapid.SliceOfNDistinct(names, 1, 5, rapid.ID).Draw(t, "columns") {
		create.Columns = append(create.Columns, column(t, k, name, schema.Role(rapid.IntRange(0, min(3, 3*i)).Draw(t, "role"))))
	}
	return rapid.SampledFrom([]schema.Change{
		create,
		schema.CreateType{Keyspace: k.Name, Name: name, Fields: fields},
		schema.AlterType{Keyspace: k.Name, Name: name, Add: fields, Renames: renames, IfFieldExists: true},
		schema.AddColumns{Keyspace: k.Name, Table: table, Columns: []schema.Column{column(t, k, name, schema.Regular)}},
		schema.AlterTable{Keyspace: k.Name, Name: table, Options: create.Options},
		schema.DropColumns{Keyspace: k.Name, Table: table, Columns: []string{name}},
		schema.RenameColumns{Keyspace: k.Name, Table: table, Renames: renames},
		schema.DropType{Keyspace: k.Name, Name: name},
		schema.DropTable{Keyspace: k.Name, Name: table},
	}).Draw(t, "change")
}

func column(t *rapid.T, k *schema.Keyspace, name string, role schema.Role) schema.Column {
	c := schema.Column{Name: name, Role: role, Type: KeyType(2).Draw(t, "type")}
	if len(k.Types) > 0 && rapid.Bool().Draw(t, "user type") {
		c.Type = rapid.SampledFrom(k.Types).Draw(t, "type")
	}
	c.Type.Frozen = !c.Type.Kind.IsScalar() && (role.IsKey() || rapid.Bool().Draw(t, "frozen"))
	c.Desc = role == schema.Clustering && rapid.Bool().Draw(t, "desc")
	if c.Type.Kind == schema.Text {
		c.Mask = &schema.Mask{Func: schema.MaskInner, Args: [][]byte{{0, 0, 0, 1}, nil, []byte("'")}}
	} else {
		c.Mask = rapid.SampledFrom([]*schema.Mask{
			nil, nil, {Func: schema.MaskNull}, {Func: schema.MaskDefault},
			{Func: schema.MaskReplace, Args: [][]byte{Value(&c.Type).Draw(t, "replacement")}},
		}).Draw(t, "mask")
	}
	return c
}

func options(t *rapid.T) func(*schema.Options) error {
	text, n := rapid.StringN(0, 6, -1).Draw(t, "text"), rapid.Int64Range(1, schema.MaxTTL).Draw(t, "number")
	chance := rapid.Float64Range(0.0001, 1).Draw(t, "chance")
	edits := rapid.SliceOfN(rapid.SampledFrom([]func(*schema.Options){
		func(o *schema.Options) { o.Comment, o.Memtable = text, text },
		func(o *schema.Options) {
			o.DefaultTTL, o.GCGrace, o.PurgeWithin, o.FlushPeriodMillis = n, n-1, n+1, n+2
		},
		func(o *schema.Options) { o.DefaultTTL, o.CDC, o.ReadRepair = 0, true, "none" },
		func(o *schema.Options) { o.BloomFPChance, o.CRCCheckChance = chance, 1-chance },
		func(o *schema.Options) { o.SpeculativeRetry, o.AdditionalWritePolicy = "max(25MS, 90.5P)", "none" },
		func(o *schema.Options) { o.Caching = schema.Caching{RowsPerPartition: int(n) - 2} },
		func(o *schema.Options) { o.Compression = schema.Compression{} },
		func(o *schema.Options) {
			o.Compression = schema.Compression{Class: "ZstdCompressor", ChunkKB: 4, MinRatio: 1 + chance, Options: map[string]string{"compression_level": "7"}}
		},
		func(o *schema.Options) {
			o.Compaction = schema.Compaction{Class: "my.Own", Options: map[string]string{"a'": text}}
		},
		func(o *schema.Options) {
			o.CustomProperties = map[string]map[string]string{"capacity_mode": {"mode": text}}
		},
		func(o *schema.Options) { o.Extensions, o.MinIndexInterval = map[string][]byte{text: []byte(text)}, 7 },
		func(o *schema.Options) { o.TTLEnabled, o.AllowAutoSnapshot, o.IncrementalBackups = true, false, false },
	}), 0, 3).Draw(t, "options")
	return func(o *schema.Options) error {
		for _, edit := range edits {
			edit(o)
		}
		return nil
	}
}
