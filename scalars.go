package ebb

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"net/netip"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/google/uuid"

	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

func scalar[T any](name string, kind schema.Kind, encode func(T) payload, decode func([]byte) T) Column[T] {
	h := newHandle(name, schema.Type{Kind: kind})
	h.size, h.trusted = kind.Size(), kind.Size() > 0 && kind != schema.TimeUUID
	return Column[T]{column: column{h: h}, codec: &codec[T]{size: kind.Size(), encode: encode, decode: decode}}
}

// number returns a column whose values fit a word.
func number[T any](name string, kind schema.Kind, encode func(T) payload, fromWord func(int64) T) Column[T] {
	c := scalar(name, kind, encode, func(b []byte) T {
		_, word := row.Pack(b)
		return fromWord(word)
	})
	c.codec.fromWord, c.codec.raw = fromWord, kind == schema.Bigint || kind == schema.Counter || kind == schema.Double
	return c
}

func integer[T int8 | int16 | int32 | int64](name string, kind schema.Kind) Column[T] {
	return number(name, kind, func(n T) payload { return payload{lo: uint64(n)} }, func(word int64) T { return T(word) })
}

func uuidPayload(id uuid.UUID) payload {
	return payload{hi: binary.BigEndian.Uint64(id[:]), lo: binary.BigEndian.Uint64(id[8:])}
}

func toString(b []byte) string  { return string(b) }
func toUUID(b []byte) uuid.UUID { return uuid.UUID(b) }

// Text returns a column of UTF-8 text.
func Text(name string) Column[string] { return scalar(name, schema.Text, stringPayload, toString) }

// ASCII returns a column of ASCII text.
func ASCII(name string) Column[string] { return scalar(name, schema.ASCII, stringPayload, toString) }

// Blob returns a column of bytes. A nil slice is an empty value, not null.
func Blob(name string) Column[[]byte] { return scalar(name, schema.Blob, bytesPayload, bytes.Clone) }

// Boolean returns a column of truth values.
func Boolean(name string) Column[bool] {
	return number(name, schema.Boolean, func(x bool) payload {
		if x {
			return payload{lo: 1}
		}
		return payload{}
	}, func(word int64) bool { return word != 0 })
}

// Tinyint returns a column of 8-bit integers.
func Tinyint(name string) Column[int8] { return integer[int8](name, schema.Tinyint) }

// Smallint returns a column of 16-bit integers.
func Smallint(name string) Column[int16] { return integer[int16](name, schema.Smallint) }

// Int returns a column of 32-bit integers.
func Int(name string) Column[int32] { return integer[int32](name, schema.Int) }

// Bigint returns a column of 64-bit integers.
func Bigint(name string) Column[int64] { return integer[int64](name, schema.Bigint) }

// Counter returns a column of CQL's counter type. It is an ordinary cell: add to it in [Query.Modify].
func Counter(name string) Column[int64] { return integer[int64](name, schema.Counter) }

// Float returns a column of 32-bit floating-point numbers.
func Float(name string) Column[float32] {
	return number(name, schema.Float,
		func(x float32) payload { return payload{lo: uint64(math.Float32bits(x))} },
		func(word int64) float32 { return math.Float32frombits(uint32(word)) })
}

// Double returns a column of 64-bit floating-point numbers.
func Double(name string) Column[float64] {
	return number(name, schema.Double,
		func(x float64) payload { return payload{lo: math.Float64bits(x)} },
		func(word int64) float64 { return math.Float64frombits(uint64(word)) })
}

// Varint returns a column of integers of any size.
func Varint(name string) Column[*big.Int] {
	return scalar(name, schema.Varint, func(n *big.Int) payload {
		if n == nil {
			return unusable("the number is nil")
		}
		return bytesPayload(schema.AppendVarint(nil, n))
	}, schema.ParseVarint)
}

// Decimal returns a column of exact decimal numbers. In a clustering key or a set, 1.0 and 1.00 are
// one value, which reads back without the trailing zeros.
func Decimal(name string) Column[*apd.Decimal] {
	c := scalar(name, schema.Decimal, func(d *apd.Decimal) payload {
		if d == nil || d.Form != apd.Finite {
			return unusable("the number is nil or not finite")
		}
		unscaled := d.Coeff.MathBigInt()
		if d.Negative {
			unscaled.Neg(unscaled)
		}
		return bytesPayload(schema.AppendVarint(binary.BigEndian.AppendUint32(nil, uint32(-d.Exponent)), unscaled))
	}, func(b []byte) *apd.Decimal {
		unscaled := new(apd.BigInt).SetMathBigInt(schema.ParseVarint(b[4:]))
		return apd.NewWithBigInt(unscaled, -int32(binary.BigEndian.Uint32(b)))
	})
	c.codec.size = 5
	return c
}

// Timestamp returns a column of instants, kept to the millisecond and read back in UTC.
func Timestamp(name string) Column[time.Time] {
	return number(name, schema.Timestamp,
		func(t time.Time) payload { return payload{lo: uint64(t.UnixMilli())} },
		func(word int64) time.Time { return time.UnixMilli(word).UTC() })
}

// Date returns a column of days. It keeps the date that a time has in its own zone, and reads
// back as midnight UTC.
func Date(name string) Column[time.Time] {
	const day, epoch = 24 * 60 * 60, 1 << 31
	return number(name, schema.Date, func(t time.Time) payload {
		days := time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC).Unix()/day + epoch
		if days < 0 || days > math.MaxUint32 {
			return unusable("the year %d is out of range", t.Year())
		}
		return payload{lo: uint64(days)}
	}, func(word int64) time.Time { return time.Unix((int64(uint32(word))-epoch)*day, 0).UTC() })
}

// Time returns a column of times of day, as the time since midnight.
func Time(name string) Column[time.Duration] {
	return number(name, schema.Time, func(d time.Duration) payload {
		if d < 0 || d >= 24*time.Hour {
			return unusable("%v is no time of day", d)
		}
		return payload{lo: uint64(d)}
	}, func(word int64) time.Duration { return time.Duration(word) })
}

// Interval is a value of CQL's duration type. Its parts must not differ in sign.
type Interval struct {
	Months, Days int32
	Time         time.Duration
}

// Duration returns a column of intervals. It cannot be a part of a key.
func Duration(name string) Column[Interval] {
	return scalar(name, schema.Duration, func(i Interval) payload {
		return bytesPayload(schema.AppendDuration(nil, i.Months, i.Days, int64(i.Time)))
	}, func(b []byte) Interval {
		months, days, nanos, _ := schema.SplitDuration(b) // it was checked when it was written
		return Interval{Months: months, Days: days, Time: time.Duration(nanos)}
	})
}

// UUID returns a column of UUIDs.
func UUID(name string) Column[uuid.UUID] { return scalar(name, schema.UUID, uuidPayload, toUUID) }

// TimeUUID returns a column of version 1 UUIDs, which sort by their time.
func TimeUUID(name string) Column[uuid.UUID] {
	return scalar(name, schema.TimeUUID, uuidPayload, toUUID)
}

// Inet returns a column of IP addresses.
func Inet(name string) Column[netip.Addr] {
	return scalar(name, schema.Inet, func(a netip.Addr) payload {
		if !a.IsValid() || a.Zone() != "" {
			return unusable("the address is not valid, or has a zone")
		}
		return bytesPayload(a.AsSlice())
	}, func(b []byte) netip.Addr {
		a, _ := netip.AddrFromSlice(b) // a zero-length value gives the zero Addr
		return a
	})
}
