package schema_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/ebbdb/ebb/internal/testkit/schematest"
	"github.com/ebbdb/ebb/schema"
)

// The rules that CQL can reach are tested through it, in cql/testdata.

func createTable(name string) schema.CreateTable {
	return schema.CreateTable{Keyspace: "ks", Name: name, Columns: []schema.Column{
		{Name: "v", Type: schema.Type{Kind: schema.Text}, Role: schema.Regular},
		{Name: "p", Type: schema.Type{Kind: schema.Int}, Role: schema.PartitionKey},
	}}
}

func apply(t testing.TB, s *schema.Schema, changes ...schema.Change) *schema.Schema {
	t.Helper()
	next, err := s.Apply(schema.Env{Now: 42}, changes...)
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func twoTables(t testing.TB) *schema.Schema {
	return apply(t, &schema.Schema{}, schema.CreateKeyspace{Name: "ks"}, createTable("a"), createTable("b"))
}

func TestSchemasSurviveJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := schematest.Schema().Draw(t, "schema")
		data, err := json.Marshal(s)
		var back *schema.Schema
		if err := errors.Join(err, json.Unmarshal(data, &back)); err != nil || !reflect.DeepEqual(s, back) {
			t.Fatalf("%s does not survive: %v", data, err)
		}
	})
}

func TestApplyIsPureAndShares(t *testing.T) {
	s := twoTables(t)
	drop := schema.DropColumns{Keyspace: "ks", Table: "a", Columns: []string{"v"}}
	next := apply(t, s, drop)
	if next.Table("ks", "b") != s.Table("ks", "b") || next.Table("ks", "a").Column("v") != nil || next.Version != s.Version+1 {
		t.Errorf("after the drop: %+v", next)
	}
	if _, err := s.Apply(schema.Env{}, drop, drop); !errors.Is(err, schema.ErrNotFound) {
		t.Errorf("dropping twice: %v", err)
	}
	if !reflect.DeepEqual(s, twoTables(t)) {
		t.Error("Apply modified its receiver")
	}
	same := schema.AlterTable{Keyspace: "ks", Name: "a", Options: func(o *schema.Options) error {
		o.SpeculativeRetry, o.Compaction.Options = "99PERCENTILE", map[string]string{}
		return nil
	}}
	if apply(t, s, same, schema.CreateKeyspace{Name: "ks", IfNotExists: true}, schema.AlterKeyspace{Name: "ks"}) != s {
		t.Error("changes that change nothing gave a new schema")
	}
}

func TestIDsAreNeverReused(t *testing.T) {
	s := apply(t, twoTables(t),
		schema.DropTable{Keyspace: "ks", Name: "b"}, createTable("b"),
		schema.DropColumns{Keyspace: "ks", Table: "b", Columns: []string{"v"}},
		schema.AddColumns{Keyspace: "ks", Table: "b", Columns: createTable("").Columns[:1]})
	b := s.Table("ks", "b")
	if b.ID != 3 || b.Column("p").ID != 1 || b.Column("v").ID != 3 || b.Dropped[0].ID != 2 || b.Dropped[0].At != 42 {
		t.Errorf("table: %+v", b)
	}
}

func TestEnvChecksOnlyWhatChanges(t *testing.T) {
	unknown := errors.New("unknown class")
	env := schema.Env{CheckCompaction: func(schema.Compaction) error { return unknown }}
	alter := func(edit func(*schema.Options)) error {
		_, err := twoTables(t).Apply(env, schema.AlterTable{Keyspace: "ks", Name: "a", Options: func(o *schema.Options) error {
			edit(o)
			return nil
		}})
		return err
	}
	if err := alter(func(o *schema.Options) { o.GCGrace = 0 }); err != nil {
		t.Error(err)
	}
	if err := alter(func(o *schema.Options) { o.Compaction.Class = "X" }); !errors.Is(err, unknown) || !errors.Is(err, schema.ErrConfig) {
		t.Errorf("got %v", err)
	}
}

func TestTypesCannotGrowWithoutBound(t *testing.T) {
	s, inner := twoTables(t), schema.Type{Kind: schema.Int}
	for i := range 20 {
		name := fmt.Sprint("t", i)
		next, err := s.Apply(schema.Env{}, schema.CreateType{Keyspace: "ks", Name: name, Fields: []schema.Field{{Name: "a", Type: inner}, {Name: "b", Type: inner}}})
		if err != nil {
			if i != 11 || !errors.Is(err, schema.ErrInvalid) {
				t.Fatalf("doubling %d: %v", i, err)
			}
			return
		}
		s, inner = next, schema.Type{Kind: schema.UDT, Name: name, Frozen: true}
	}
	t.Fatal("no limit")
}

func BenchmarkCreateAmong1000Tables(b *testing.B) {
	s := twoTables(b)
	for i := range 1000 {
		s = apply(b, s, createTable(fmt.Sprint("t", i)))
	}
	for b.Loop() {
		apply(b, s, createTable("new"))
	}
}

func TestAMaskHoldsNoValueThatLacksALiteral(t *testing.T) {
	list := schema.Type{Kind: schema.List, Frozen: true, Elems: []schema.Type{{Kind: schema.Int}}}
	set := schema.Type{Kind: schema.Set, Frozen: true, Elems: []schema.Type{list}}
	zeroLength, empty := []byte{}, list.Join(nil, nil)
	for _, c := range []struct{ given, want []byte }{
		{zeroLength, set.Join(nil, nil)},
		{set.Join(nil, [][]byte{zeroLength, empty}), set.Join(nil, [][]byte{empty})},
	} {
		mask := &schema.Mask{Func: schema.MaskReplace, Args: [][]byte{c.given}}
		s := apply(t, twoTables(t), schema.AddColumns{Keyspace: "ks", Table: "a", Columns: []schema.Column{
			{Name: "m", Type: set, Role: schema.Regular, Mask: mask},
		}})
		if got := s.Table("ks", "a").Column("m").Mask.Args[0]; !reflect.DeepEqual(got, c.want) {
			t.Errorf("the argument %x is kept as %x, want %x", c.given, got, c.want)
		}
	}
}
