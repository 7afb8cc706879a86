package ebb_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/google/uuid"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
)

// checkScalar tests a type on values that are listed in Cassandra's ascending order.
func checkScalar[T any](t *testing.T, name string, of func(string) ebb.Column[T], ascending ...T) {
	t.Run(name, func(t *testing.T) {
		withEachCodec(t, func(db *memDB, codec ebb.TableOption) {
			x := of("x")
			checks := []func(){
				asValue(db, codec, x, ascending),
				asPartitionKey(db, codec, x, ascending),
				asClustering(db, codec, x, ascending, false),
				asClustering(db, codec, x, ascending, true),
			}
			db.everywhere(func() {
				for _, check := range checks {
					check()
				}
			})
		})
	})
}

// scatter writes n things out of order, half of them to a file, so that reads have to merge.
func scatter(db *memDB, table *ebb.Table, n int, write func(b *ebb.Batch, i int)) {
	order := rand.New(rand.NewPCG(1, uint64(n))).Perm(n)
	for half, indexes := range [][]int{order[:n/2], order[n/2:]} {
		db.write(func(b *ebb.Batch) {
			for _, i := range indexes {
				write(b, i)
			}
		})
		if half == 0 {
			db.must(table.Flush(db.t.Context()))
		}
	}
}

// showValues tells apart all values that differ, as == does not for NaN, -0.0 and pointers.
func showValues[T any](values ...T) (shown []string) {
	for _, x := range values {
		switch x := any(x).(type) {
		case float64:
			shown = append(shown, fmt.Sprintf("%v/%x", x, math.Float64bits(x)))
		case float32:
			shown = append(shown, fmt.Sprintf("%v/%x", x, math.Float32bits(x)))
		default:
			shown = append(shown, fmt.Sprint(x))
		}
	}
	return shown
}

func showColumn[T any](x ebb.Column[T]) func(*ebb.Row) string {
	return func(r *ebb.Row) string {
		if value, ok := x.Lookup(r); ok && slices.Equal(showValues(value), showValues(x.Get(r))) {
			return showValues(value)[0]
		}
		return "null"
	}
}

func asValue[T any](db *memDB, codec ebb.TableOption, x ebb.Column[T], values []T) (check func()) {
	table := db.create("value", codec, ebb.PartitionBy(colP), ebb.ClusterBy(colC), ebb.Columns(x))
	scatter(db, table, len(values), func(b *ebb.Batch, i int) {
		b.Update(table, colP.Is(0), colC.Is(int32(i)), x.Is(values[i]))
	})
	return func() {
		table, want := db.table("value"), showValues(values...)
		requireEqual(db.t, "values", readRows(db, table.Scan(), showColumn(x)), want)
		requireEqual(db.t, "values in reverse", readRows(db, table.Scan().Reverse(), showColumn(x)), reversed(want))
		for i := range values {
			requirePrints(db.t, want[i], showColumn(x)(db.get(table, colP.Is(0), colC.Is(int32(i)))))
		}
	}
}

func asPartitionKey[T any](db *memDB, codec ebb.TableOption, x ebb.Column[T], values []T) (check func()) {
	composite := db.create("composite", codec, ebb.PartitionBy(colP, x, colV), ebb.Columns(colN))
	scatter(db, composite, len(values), func(b *ebb.Batch, i int) {
		b.Insert(composite, colP.Is(7), x.Is(values[i]), colV.Is(""), colN.Is(int64(i)))
	})
	isEmpty := func(i int) bool {
		return len(x.Bytes(db.get(db.table("composite"), colP.Is(7), x.Is(values[i]), colV.Is("")))) == 0
	}
	single := db.create("single", codec, ebb.PartitionBy(x), ebb.Columns(colN))
	scatter(db, single, len(values), func(b *ebb.Batch, i int) {
		if !isEmpty(i) { // as a whole partition key may not be
			b.Insert(single, x.Is(values[i]), colN.Is(int64(i)))
		}
	})
	return func() {
		for i, value := range values {
			rows := []*ebb.Row{db.get(db.table("composite"), colV.Is(""), x.Is(value), colP.Is(7))}
			if !isEmpty(i) {
				rows = append(rows, db.get(db.table("single"), x.Is(value)))
				requirePrints(db.t, fmt.Sprint(schema.Token(x.Bytes(rows[1]))), rows[1].Token())
			}
			for _, row := range rows {
				requirePrints(db.t, fmt.Sprint(showValues(value)[0], " ", i), showColumn(x)(row), colN.Get(row))
			}
		}
		scanned := readRows(db, db.table("composite").Scan(), showColumn(x))
		requireEqual(db.t, "partitions", slices.Sorted(slices.Values(scanned)), slices.Sorted(slices.Values(showValues(values...))))
	}
}

func asClustering[T any](db *memDB, codec ebb.TableOption, x ebb.Column[T], values []T, desc bool) (check func()) {
	name, order, arrange := "asc", ebb.AnyColumn(x), slices.Clone[[]string]
	if desc {
		name, order, arrange = "desc", x.Desc(), reversed[string]
	}
	// With a column after it, a value that is a prefix of another must still sort first.
	table := db.create(name, codec, ebb.PartitionBy(colP), ebb.ClusterBy(order, colC))
	scatter(db, table, len(values), func(b *ebb.Batch, i int) {
		b.Insert(table, colP.Is(0), x.Is(values[i]), colC.Is(math.MaxInt32-int32(i)))
	})
	return func() {
		shown := showValues(values...)
		expect := func(want []string, bounds ...ebb.Value) {
			q := db.table(name).Partition(append(bounds, colP.Is(0))...)
			requireEqual(db.t, name, readRows(db, q, showColumn(x)), arrange(want))
			requireEqual(db.t, name+" in reverse", readRows(db, q.Reverse(), showColumn(x)), reversed(arrange(want)))
		}
		expect(shown)
		for i, value := range values {
			expect(shown[i:i+1], x.Is(value))
			expect(shown[i:], x.AtLeast(value))
			expect(shown[i+1:], x.Above(value))
			expect(shown[:i], x.Below(value))
			expect(shown[:i+1], x.AtMost(value))
		}
	}
}

func parseAll[T any](parse func(string) T, texts string) (values []T) {
	for text := range strings.FieldsSeq(texts) {
		values = append(values, parse(text))
	}
	return values
}

func TestEveryScalarRoundTripsAndSortsAsInCassandra(t *testing.T) {
	negativeZero, inf, long := math.Copysign(0, -1), math.Inf(1), strings.Repeat("z", 300)
	day := func(year int) time.Time { return time.Date(year, 2, 28, 0, 0, 0, 0, time.UTC) }
	milli := func(n int64) time.Time { return time.UnixMilli(n).UTC() }
	varint := func(s string) *big.Int { n, _ := new(big.Int).SetString(s, 10); return n }
	decimal := func(s string) *apd.Decimal { d, _, _ := apd.NewFromString(s); return d }

	checkScalar(t, "ascii", ebb.ASCII, "", "\x00", "A", "a", "a\x00", "ab", long, "\x7f")
	checkScalar(t, "text", ebb.Text, "", "\x00", "Z", "a", "a\x00b", long, "é", "\uffff", "🌊")
	checkScalar(t, "blob", ebb.Blob, []byte{}, []byte{0}, []byte{0, 0}, []byte{0, 255}, []byte{1}, []byte(long), []byte{128}, []byte{255}, []byte{255, 255})
	checkScalar(t, "boolean", ebb.Boolean, false, true)
	checkScalar(t, "tinyint", ebb.Tinyint, math.MinInt8, -1, 0, 1, math.MaxInt8)
	checkScalar(t, "smallint", ebb.Smallint, math.MinInt16, -129, -1, 0, 255, 256, math.MaxInt16)
	checkScalar(t, "int", ebb.Int, math.MinInt32, -65536, -1, 0, 128, math.MaxInt32)
	checkScalar(t, "bigint", ebb.Bigint, math.MinInt64, math.MinInt64+1, -1, 0, 1<<53+1, math.MaxInt64)
	checkScalar(t, "float", ebb.Float, float32(-inf), -math.MaxFloat32, -1.5, float32(negativeZero), 0,
		math.SmallestNonzeroFloat32, 0.1, math.MaxFloat32, float32(inf), math.Float32frombits(0x7fc00000))
	checkScalar(t, "double", ebb.Double, -inf, -math.MaxFloat64, -1.5, negativeZero, 0,
		math.SmallestNonzeroFloat64, 0.1, 21.25, math.MaxFloat64, inf, math.Float64frombits(0x7ff8<<48))
	checkScalar(t, "varint", ebb.Varint, parseAll(varint, "-99999999999999999999999 -129 -128 -1 0 127 128 256 9223372036854775808 1"+strings.Repeat("0", 400))...)
	checkScalar(t, "decimal", ebb.Decimal, parseAll(decimal, "-123456789012345678901234.5 -10.5 -2 -0.001 0 1E-30 0.09 0.1 0.11 9.99 11")...)
	checkScalar(t, "timestamp", ebb.Timestamp, milli(math.MinInt64), day(1), milli(-1), milli(0), day(2039), day(2107), milli(math.MaxInt64))
	checkScalar(t, "date", ebb.Date, day(-5_000_000), day(1969), milli(0), day(2024), day(5_000_000))
	checkScalar(t, "time", ebb.Time, 0, 1, 255, 12*time.Hour, 24*time.Hour-1)
	checkScalar(t, "inet", ebb.Inet, parseAll(netip.MustParseAddr, "0.0.0.0 :: ::1 ::ffff:1.2.3.4 10.0.0.1 2001:db8:: 192.0.2.1 fe80::1 255.255.255.255")...)
	// By time, whose low bits come first, and then by signed bytes.
	checkScalar(t, "timeuuid", ebb.TimeUUID, parseAll(uuid.MustParse, `ffffffff-0000-1000-8000-000000000000 00000000-0001-1000-8080-000000000000
		00000000-0001-1000-8000-000000000000 00000000-0001-1000-7f00-000000000000 00000000-0000-1001-8000-000000000000`)...)
	// By version, then by time for version 1, and then by unsigned bytes.
	checkScalar(t, "uuid", ebb.UUID, parseAll(uuid.MustParse, `00000000-0000-0000-0000-000000000000 ffffffff-0000-1000-8000-000000000000
		00000000-0001-1000-7f00-000000000000 00000000-0001-1000-8000-000000000000 00000000-0001-4000-8000-000000000000
		ffffffff-0000-4000-8000-000000000000 ffffffff-ffff-ffff-ffff-ffffffffffff`)...)
	checkScalar(t, "frozen list", func(name string) ebb.Column[[]int32] { return ebb.Frozen(ebb.List(name, ebb.Int).Column) },
		[]int32{}, []int32{-1}, []int32{-1, 0}, []int32{0}, []int32{2, 1})
}

func TestTypesThatCannotBeKeysRoundTrip(t *testing.T) {
	withEachCodec(t, func(db *memDB, codec ebb.TableOption) {
		db.everywhere(asValue(db, codec, ebb.Counter("x"), []int64{math.MinInt64, -1, 0, math.MaxInt64}))
	})
	withEachCodec(t, func(db *memDB, codec ebb.TableOption) {
		db.everywhere(asValue(db, codec, ebb.Duration("x"), []ebb.Interval{
			{}, {Months: 1}, {Days: -1, Time: -1},
			{Months: math.MaxInt32, Days: math.MaxInt32, Time: math.MaxInt64}, {Months: math.MinInt32, Days: math.MinInt32, Time: math.MinInt64},
		}))
	})
}

func TestValuesThatCompareEqualAreOneRow(t *testing.T) {
	db, exact, double := openMemDB(t), ebb.Decimal("exact"), ebb.Double("double")
	table := db.create("t", ebb.PartitionBy(colP), ebb.ClusterBy(exact, double), ebb.Columns(colV))
	db.insert(table, colP.Is(0), exact.Is(apd.New(10, -1)), double.Is(math.NaN()), colV.Is("first"))
	db.insert(table, colP.Is(0), exact.Is(apd.New(100, -2)), double.Is(math.Float64frombits(math.MaxUint64)), colV.Is("second"))
	db.everywhere(func() {
		requirePrints(t, "[1 NaN second]", readRows(db, db.table("t").Scan(), func(r *ebb.Row) string {
			return fmt.Sprintf("%v %v %s", exact.Get(r), double.Get(r), colV.Get(r))
		}))
	})
}

// Files pack values of one size as integers, and doubles with few decimals as scaled integers.
// Each odd value here lies alone among those that pack well.
func TestOddValuesSurviveAmongPackedOnes(t *testing.T) {
	tenth := 0.1
	doubles := []float64{math.Copysign(0, -1), math.NaN(), math.Float64frombits(0x7ff0000000000001), math.Inf(1), math.Inf(-1),
		math.MaxFloat64, math.SmallestNonzeroFloat64, tenth + 0.2, 1 << 53, 1 << 63, -(1 << 63), 1e15 + 0.125, 1e-7}
	integers := []int64{math.MinInt64, math.MaxInt64, int64(math.Float64bits(1.5)), -1}
	blobs := [][]byte{{}, {0}, {255, 255, 255}, make([]byte, 8), make([]byte, 9), make([]byte, 3000)}
	withEachCodec(t, func(db *memDB, codec ebb.TableOption) {
		db.everywhere(asValue(db, codec, ebb.Double("x"), mixedWith(doubles, func(i int) float64 { return float64(i-500) / 100 })))
	})
	withEachCodec(t, func(db *memDB, codec ebb.TableOption) {
		db.everywhere(asValue(db, codec, ebb.Bigint("x"), mixedWith(integers, func(i int) int64 { return int64(i) * 1000 })))
	})
	withEachCodec(t, func(db *memDB, codec ebb.TableOption) {
		db.everywhere(asValue(db, codec, ebb.Blob("x"), mixedWith(blobs, func(i int) []byte { return []byte{byte(i), 0, byte(-i)} })))
	})
}

// mixedWith returns 150 values for each odd one, which is in their midst.
func mixedWith[T any](odd []T, usual func(int) T) (values []T) {
	for i := range 150 * len(odd) {
		values = append(values, usual(i))
	}
	for i, x := range odd {
		values[150*i+75] = x
	}
	return values
}

func TestKeysOfEverySmallSizeStayApart(t *testing.T) {
	withEachCodec(t, func(db *memDB, codec ebb.TableOption) {
		x := ebb.Blob("x")
		var keys [][]byte // which differ only in their last byte, or in their length
		for _, size := range []int{1, 7, 8, 9, 15, 16, 17, 18, 33, 68, 127, 128} {
			keys = append(keys, append(make([]byte, size-1), 0), append(make([]byte, size-1), 255))
		}
		slices.SortFunc(keys, slices.Compare)
		asKey, asClustering := asPartitionKey(db, codec, x, keys), asClustering(db, codec, x, keys, true)
		db.everywhere(func() { asKey(); asClustering() })
	})
	for _, size := range []int{8, 9, 16, 17} {
		t.Run(fmt.Sprint("all of ", size), func(t *testing.T) {
			var keys []string
			for i := range 60 {
				keys = append(keys, fmt.Sprintf("%c%0*d", 'a'+i/20, size-1, i*i))
			}
			db := openMemDB(t)
			asKey, asClustering := asPartitionKey(db, nil, ebb.Text("x"), keys), asClustering(db, nil, ebb.Text("x"), keys, false)
			db.everywhere(func() { asKey(); asClustering() })
		})
	}
}

func TestSparseRowsOfManyColumnsRoundTrip(t *testing.T) {
	const rows, width = 120, 140
	columns, all := make([]ebb.Column[int64], width), make([]ebb.AnyColumn, width)
	for i := range columns {
		columns[i] = ebb.Bigint(fmt.Sprint("x", i))
		all[i] = columns[i]
	}
	// The first rows are full, and later ones ever emptier.
	has := func(row, column int) bool { return (row+column)%(1+row/8) == 0 }
	withEachCodec(t, func(db *memDB, codec ebb.TableOption) {
		table := db.create("t", codec, ebb.PartitionBy(colP), ebb.ClusterBy(colC), ebb.Columns(all...))
		scatter(db, table, rows, func(b *ebb.Batch, row int) {
			values := []ebb.Value{colP.Is(0), colC.Is(int32(row))}
			for i, c := range slices.Backward(columns) {
				if has(row, i) {
					values = append(values, c.Is(int64(row*width+i)))
				}
			}
			b.Insert(table, values...)
		})
		db.everywhere(func() {
			read := readRows(db, db.table("t").Scan(), func(r *ebb.Row) int {
				row := int(colC.Get(r))
				for i, c := range columns {
					if got, ok := c.Lookup(r); ok != has(row, i) || ok && got != int64(row*width+i) {
						db.t.Fatalf("row %d has %d, %v in column %d", row, got, ok, i)
					}
				}
				return row
			})
			requirePrints(db.t, fmt.Sprint(rows), len(read))
		})
	})
}

func TestEmptyValueIsNotNull(t *testing.T) {
	db, raw := openMemDB(t), ebb.Raw("n", schema.Type{Kind: schema.Bigint})
	table := db.plain()
	db.insert(table, colP.Is(0), colC.Is(0), colV.Is(""), raw.Is([]byte{}))
	db.insert(table, colP.Is(0), colC.Is(1), colV.Null(), raw.Is(nil))
	db.insert(table, colP.Is(0), colC.Is(2), colV.Is("x"), colN.Is(1))
	db.everywhere(func() {
		requireEqual(t, "text", readRows(db, db.table("t").Scan(), showColumn(colV)), []string{"", "null", "x"})
		requireEqual(t, "number", readRows(db, db.table("t").Scan(), showColumn(colN)), []string{"0", "null", "1"})
		requireEqual(t, "bytes", readRows(db, db.table("t").Scan(), showColumn(raw.Column)), []string{"[]", "null", "[0 0 0 0 0 0 0 1]"})
	})
}
