package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/ebbdb/ebb"
)

// callWithZeros calls a function with a context and otherwise zero values, a variadic one both
// with none and with one, and runs any iterator that it returns.
func callWithZeros(t *testing.T, name string, f reflect.Value) {
	defer func() {
		if cause := recover(); cause != nil {
			t.Errorf("%s panics: %v", name, cause)
		}
	}()
	var args []reflect.Value
	for in := range f.Type().Ins() {
		if in == reflect.TypeFor[context.Context]() {
			args = append(args, reflect.ValueOf(t.Context()))
		} else {
			args = append(args, reflect.Zero(in))
		}
	}
	calls := [][]reflect.Value{args}
	if last := len(args) - 1; f.Type().IsVariadic() {
		calls = [][]reflect.Value{args[:last], append(args[:last:last], reflect.Zero(args[last].Type().Elem()))}
	}
	for _, args := range calls {
		for _, result := range f.Call(args) {
			if result.Kind() == reflect.Func && result.Type().CanSeq2() {
				for range result.Seq2() {
				}
			}
		}
	}
}

func callEveryMethod(t *testing.T, state string, receiver func() any) {
	for method := range reflect.TypeOf(receiver()).Methods() {
		if r := receiver(); method.Name != "Step" { // which only tests have
			callWithZeros(t, fmt.Sprintf("%s of a %s %T", method.Name, state, r), reflect.ValueOf(r).Method(method.Index))
		}
	}
}

func TestZeroArgumentsNeverPanic(t *testing.T) {
	for _, receiver := range []func(*memDB) any{
		func(db *memDB) any { return db.DB },
		func(db *memDB) any { return db.NewBatch() },
		func(db *memDB) any { return db.NewBatch().Insert(db.plain(), colP.Is(0), colC.Is(0)) },
		func(db *memDB) any { return db.plain() },
		func(db *memDB) any { return db.plain().Scan() },
		func(db *memDB) any { return db.plain().Partition(colP.Is(0)) },
	} {
		callEveryMethod(t, "usable", func() any { return receiver(openMemDB(t)) })
		callEveryMethod(t, "closed", func() any {
			db := openMemDB(t)
			defer func() { db.must(db.Close()) }()
			return receiver(db)
		})
	}
	for _, column := range []any{colV, ebb.Varint("x"), ebb.List("x", ebb.Int), ebb.Set("x", ebb.Decimal), ebb.Map("x", ebb.Inet, ebb.Blob)} {
		callEveryMethod(t, "usable", func() any { return column })
	}
	for i, f := range []any{ebb.Raw, ebb.Frozen[int], ebb.List[int], ebb.Set[int], ebb.Map[int, int], ebb.PartitionBy, ebb.Configure} {
		callWithZeros(t, fmt.Sprint("function ", i), reflect.ValueOf(f))
	}
}

func TestZeroValuesNeverPanic(t *testing.T) {
	for _, zero := range []any{
		ebb.Query{}, ebb.Write{}, ebb.Column[int]{}, ebb.ListColumn[int]{}, ebb.SetColumn[int]{}, ebb.MapColumn[int, int]{}, ebb.RawColumn{},
	} {
		callEveryMethod(t, "zero", func() any { return zero })
	}
	for _, zero := range []any{(*ebb.Row)(nil), new(ebb.Row), new(ebb.Cursor), new(ebb.Snapshot), new(ebb.TableMetrics)} {
		callEveryMethod(t, "zero", func() any { return zero })
	}
	callEveryMethod(t, "zero", func() any { return new(ebb.Batch) })
}

func TestNilReceiversGiveErrors(t *testing.T) {
	for _, zero := range []any{(*ebb.DB)(nil), new(ebb.DB), (*ebb.Table)(nil), new(ebb.Table), (*ebb.Batch)(nil), (*ebb.Snapshot)(nil), (*ebb.Cursor)(nil)} {
		callEveryMethod(t, "nil", func() any { return zero })
	}
	var db *ebb.DB
	var table *ebb.Table
	var b *ebb.Batch
	ctx := t.Context()
	_, lookup := db.Table("k.t")
	_, get := table.Get(ctx, new(ebb.Row))
	_, export := b.Export()
	for i, err := range []error{
		lookup, db.Flush(ctx), db.WaitIdle(ctx), db.Verify(ctx), db.Alter(ctx), db.NewBatch().Commit(ctx),
		get, table.Drop(ctx), table.Truncate(ctx), table.Compact(ctx), table.Acknowledge(ctx, 1), export, b.Err(), b.Commit(ctx),
	} {
		if !errors.Is(err, ebb.ErrInvalid) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
}

func TestCloseAfterAFailedCallIsHarmless(t *testing.T) {
	db, _ := ebb.Open("")
	if err := db.Close(); !errors.Is(err, ebb.ErrClosed) {
		t.Errorf("closing no database: %v", err)
	}
	s, _ := openMemDB(t).Snapshot(nil)
	s.Close()
}

func TestATimeOfDayLiesWithinADay(t *testing.T) {
	db, at := openMemDB(t), ebb.Time("at")
	table, err := db.EnsureTable(t.Context(), "k.times", ebb.PartitionBy(colP), ebb.Columns(at))
	db.must(err)
	for d, valid := range map[time.Duration]bool{-1: false, 0: true, 24*time.Hour - 1: true, 24 * time.Hour: false} {
		b := db.NewBatch()
		if b.Insert(table, colP.Is(0), at.Is(d)); errors.Is(b.Err(), ebb.ErrInvalid) == valid {
			t.Errorf("%v: %v", d, b.Err())
		}
	}
}
