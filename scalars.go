package ebb

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"net/netip"
	"time"
	"unsafe"

	"github.com/cockroachdb/apd/v3"
	"github.com/google/uuid"

	"github.com/ebbdb/ebb/schema"
)

func scalar[T any](name string, kind schema.Kind, encode func(T) Value, decode func([]byte) T) Column[T] {
	trusted := kind.Size() > 0 && kind != schema.TimeUUID && kind != schema.Time
	return Column[T]{
		column: column{h: &handle{name: name, typ: schema.Type{Kind: kind}, trusted: trusted}},
		codec:  &codec[T]{size: kind.Size(), encode: encode, decode: decode},
	}
}

// number returns the low size bytes of n as a value.
func number(n uint64, size uint8) (v Value) {
	binary.BigEndian.PutUint64(v.inline[:], n<<(64-8*size))
	v.size = size
	return v
}

func stringValue(s string) Value   { return Value{data: unsafe.Slice(unsafe.StringData(s), len(s))} }
func bytesValue(b []byte) Value    { return Value{data: b} }
func int64Value(n int64) Value     { return number(uint64(n), 8) }
func uuidValue(id uuid.UUID) Value { return Value{inline: id, size: 16} }
func toString(b []byte) string     { return string(b) }
func toInt64(b []byte) int64       { return int64(binary.BigEndian.Uint64(b)) }
func toUUID(b []byte) uuid.UUID    { return uuid.UUID(b) }

// Text returns a column of UTF-8 text.
func Text(name string) Column[string] { return scalar(name, schema.Text, stringValue, toString) }

// ASCII returns a column of ASCII text.
func ASCII(name string) Column[string] { return scalar(name, schema.Ascii, stringValue, toString) }

// Blob returns a column of bytes. A nil slice is an empty value, not null.
func Blob(name string) Column[[]byte] { return scalar(name, schema.Blob, bytesValue, bytes.Clone) }

// Boolean returns a column of truth values.
func Boolean(name string) Column[bool] {
	return scalar(name, schema.Boolean, func(x bool) Value {
		if x {
			return number(1, 1)
		}
		return number(0, 1)
	}, func(b []byte) bool { return b[0] != 0 })
}

// Tinyint returns a column of 8-bit integers.
func Tinyint(name string) Column[int8] {
	return scalar(name, schema.Tinyint,
		func(n int8) Value { return number(uint64(n), 1) },
		func(b []byte) int8 { return int8(b[0]) })
}

// Smallint returns a column of 16-bit integers.
func Smallint(name string) Column[int16] {
	return scalar(name, schema.Smallint,
		func(n int16) Value { return number(uint64(n), 2) },
		func(b []byte) int16 { return int16(binary.BigEndian.Uint16(b)) })
}

// Int returns a column of 32-bit integers.
func Int(name string) Column[int32] {
	return scalar(name, schema.Int,
		func(n int32) Value { return number(uint64(n), 4) },
		func(b []byte) int32 { return int32(binary.BigEndian.Uint32(b)) })
}

// Bigint returns a column of 64-bit integers.
func Bigint(name string) Column[int64] { return scalar(name, schema.Bigint, int64Value, toInt64) }

// Counter returns a column of CQL's counter type. It is an ordinary cell: add to it in [Query.Modify].
func Counter(name string) Column[int64] { return scalar(name, schema.Counter, int64Value, toInt64) }

// Float returns a column of 32-bit floating-point numbers.
func Float(name string) Column[float32] {
	return scalar(name, schema.Float,
		func(x float32) Value { return number(uint64(math.Float32bits(x)), 4) },
		func(b []byte) float32 { return math.Float32frombits(binary.BigEndian.Uint32(b)) })
}

// Double returns a column of 64-bit floating-point numbers.
func Double(name string) Column[float64] {
	return scalar(name, schema.Double,
		func(x float64) Value { return number(math.Float64bits(x), 8) },
		func(b []byte) float64 { return math.Float64frombits(binary.BigEndian.Uint64(b)) })
}

// Varint returns a column of integers of any size.
func Varint(name string) Column[*big.Int] {
	return scalar(name, schema.Varint, func(n *big.Int) Value {
		if n == nil {
			return invalidValue("the number is nil")
		}
		return Value{data: schema.AppendVarint(nil, n)}
	}, schema.ParseVarint)
}

// Decimal returns a column of exact decimal numbers. In a clustering key or a set, 1.0 and 1.00 are
// one value, which reads back without the trailing zeros.
func Decimal(name string) Column[*apd.Decimal] {
	c := scalar(name, schema.Decimal, func(d *apd.Decimal) Value {
		if d == nil || d.Form != apd.Finite {
			return invalidValue("the number is nil or not finite")
		}
		unscaled := d.Coeff.MathBigInt()
		if d.Negative {
			unscaled.Neg(unscaled)
		}
		return Value{data: schema.AppendVarint(binary.BigEndian.AppendUint32(nil, uint32(-d.Exponent)), unscaled)}
	}, func(b []byte) *apd.Decimal {
		unscaled := new(apd.BigInt).SetMathBigInt(schema.ParseVarint(b[4:]))
		return apd.NewWithBigInt(unscaled, -int32(binary.BigEndian.Uint32(b)))
	})
	c.codec.size = 5
	return c
}

// Timestamp returns a column of instants, kept to the millisecond and read back in UTC.
func Timestamp(name string) Column[time.Time] {
	return scalar(name, schema.Timestamp,
		func(t time.Time) Value { return int64Value(t.UnixMilli()) },
		func(b []byte) time.Time { return time.UnixMilli(toInt64(b)).UTC() })
}

// Date returns a column of days. It keeps the date that a time has in its own zone, and reads
// back as midnight UTC.
func Date(name string) Column[time.Time] {
	const day, epoch = 24 * 60 * 60, 1 << 31
	return scalar(name, schema.Date, func(t time.Time) Value {
		days := time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC).Unix()/day + epoch
		if days < 0 || days > math.MaxUint32 {
			return invalidValue("the year %d is out of range", t.Year())
		}
		return number(uint64(days), 4)
	}, func(b []byte) time.Time { return time.Unix((int64(binary.BigEndian.Uint32(b))-epoch)*day, 0).UTC() })
}

// Time returns a column of times of day, as the time since midnight.
func Time(name string) Column[time.Duration] {
	return scalar(name, schema.Time,
		func(d time.Duration) Value { return int64Value(int64(d)) },
		func(b []byte) time.Duration { return time.Duration(toInt64(b)) })
}

// Interval is a value of CQL's duration type. Its parts must not differ in sign.
type Interval struct {
	Months, Days int32
	Time         time.Duration
}

// Duration returns a column of intervals. It cannot be a part of a key.
func Duration(name string) Column[Interval] {
	return scalar(name, schema.Duration, func(i Interval) Value {
		return Value{data: schema.AppendDuration(nil, i.Months, i.Days, int64(i.Time))}
	}, func(b []byte) Interval {
		months, days, nanos, _ := schema.SplitDuration(b) // it was checked when it was written
		return Interval{Months: months, Days: days, Time: time.Duration(nanos)}
	})
}

// UUID returns a column of UUIDs.
func UUID(name string) Column[uuid.UUID] { return scalar(name, schema.UUID, uuidValue, toUUID) }

// TimeUUID returns a column of version 1 UUIDs, which sort by their time.
func TimeUUID(name string) Column[uuid.UUID] { return scalar(name, schema.TimeUUID, uuidValue, toUUID) }

// Inet returns a column of IP addresses.
func Inet(name string) Column[netip.Addr] {
	return scalar(name, schema.Inet, func(a netip.Addr) Value {
		switch {
		case !a.IsValid() || a.Zone() != "":
			return invalidValue("the address is not valid, or has a zone")
		case a.Is4():
			ip := a.As4()
			return number(uint64(binary.BigEndian.Uint32(ip[:])), 4)
		}
		return Value{inline: a.As16(), size: 16}
	}, func(b []byte) netip.Addr {
		a, _ := netip.AddrFromSlice(b) // a zero-length value gives the zero Addr
		return a
	})
}
