package schema

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
)

// AppendVarint appends n as a serialized varint: the shortest big-endian two's complement.
// A serialized decimal is a 4-byte scale followed by one.
func AppendVarint(dst []byte, n *big.Int) []byte {
	negative := n.Sign() < 0
	if negative {
		n = new(big.Int).Not(n)
	}
	b := n.FillBytes(make([]byte, n.BitLen()/8+1))
	if negative {
		complement(b)
	}
	return append(dst, b...)
}

// ParseVarint returns the number that a serialized varint holds.
func ParseVarint(value []byte) *big.Int {
	n := new(big.Int).SetBytes(value)
	if len(value) > 0 && value[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	return n
}

// longVarint is the length from which a varint's length takes two more bytes.
const longVarint = 0x7F

func appendOrderedVarint(dst, v []byte) []byte {
	for len(v) > 1 && (v[0] == 0 && v[1] < 0x80 || v[0] == 0xFF && v[1] >= 0x80) {
		v = v[1:]
	}
	start := len(dst)
	dst = append(dst, 0x80|byte(min(len(v), longVarint)))
	if len(v) >= longVarint {
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(v)))
	}
	if v[0] >= 0x80 {
		complement(dst[start:]) // the longer a negative number, the smaller
	}
	return append(dst, v...)
}

func (d *decoder) varint(dst []byte) []byte {
	head := d.uint(1)
	flip := uint64(0)
	if head < 0x80 {
		flip = 0xFFFF
	}
	n := (head ^ flip) & 0x7F
	if n == longVarint {
		n = d.uint(2) ^ flip
	}
	return d.copy(dst, int(n))
}

// A decimal is ordered as its sign, then the exponent e and digits of 0.digits × 10^e.
const (
	decimalNegative = 1
	decimalZero     = 2
	decimalPositive = 3
	exponentBias    = 1 << 39 // exponents take five bytes
	// A whole number of up to this many digits decodes with a scale of 0.
	plainDigits = 1000
)

func appendOrderedDecimal(dst, v []byte) []byte {
	n := ParseVarint(v[4:])
	sign := n.Sign()
	dst = append(dst, byte(decimalZero+sign))
	if sign == 0 {
		return dst
	}
	digits := n.Abs(n).Append(nil, 10)
	exponent := exponentBias + int64(len(digits)) - int64(int32(binary.BigEndian.Uint32(v)))
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(append(dst, byte(exponent>>32)), uint32(exponent))
	dst = appendEscaped(dst, bytes.TrimRight(digits, "0"))
	if sign < 0 {
		complement(dst[start:])
	}
	return dst
}

func (d *decoder) decimal(dst []byte) []byte {
	if d.skip(decimalZero) {
		return append(dst, 0, 0, 0, 0, 0)
	}
	negative := d.skip(decimalNegative)
	flip := d.flip
	if negative {
		d.flip = ^flip
	} else if !d.skip(decimalPositive) {
		d.fail()
	}
	exponent := int64(d.uint(5)) - exponentBias
	digits := d.escaped(nil)
	d.flip = flip

	scale := int64(len(digits)) - exponent
	zeros := max(0, math.MinInt32-scale) // trailing zeros that a 32-bit scale cannot stand for
	if scale < 0 && exponent <= plainDigits {
		zeros = -scale
	}
	if scale > math.MaxInt32 || int64(len(digits))+zeros > 3*MaxNumberSize {
		d.fail()
		return dst
	}
	n, ok := new(big.Int).SetString(string(digits)+string(bytes.Repeat([]byte{'0'}, int(zeros))), 10)
	if !ok {
		d.fail()
		return dst
	}
	if negative {
		n.Neg(n)
	}
	return AppendVarint(binary.BigEndian.AppendUint32(dst, uint32(scale+zeros)), n)
}
