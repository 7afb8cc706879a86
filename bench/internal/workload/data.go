package workload

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	epoch      = 1_767_225_600_000 // 2026-01-01, in milliseconds
	maxSensors = 10_000
	devices    = 1_000_000
	sliceRows  = 100

	textTemplate = `{"id":"................","type":"click","session":"................","page":"/p/........","rev":"0"}`
	textSize     = 100
	idAt         = len(`{"id":"`)
	sessionAt    = len(`{"id":"................","type":"click","session":"`)
	pageAt       = sessionAt + len(`................","page":"/p/`)
	revisionAt   = pageAt + len(`........","rev":"`)
)

// A dataset computes any row from its index in a few nanoseconds, so the data
// takes no memory and reads can be checked.
//
// In Series, sensors report in turn, a second apart with up to 15 ms of jitter.
// In Random, each row goes to any of a million partitions, with a JSON text
// that LZ4 about halves.
type dataset struct {
	shape   Shape
	rows    int
	sensors int
}

func newDataset(shape Shape, rows int) dataset {
	return dataset{shape: shape, rows: rows, sensors: min(max(rows/sliceRows, 1), maxSensors)}
}

// rowSize is the bytes of one row's key and columns, with no overhead.
func (d dataset) rowSize() int {
	if d.shape == Series {
		return KeySize + 4*8
	}
	return KeySize + 8 + textSize
}

// newRows returns rows with room for fill.
func (d dataset) newRows(n int) []Row {
	rows := make([]Row, n)
	for i := range rows {
		rows[i].Partition = []byte("sensor-0........")
		if d.shape == Random {
			rows[i].Partition = []byte("device-0........")
			rows[i].Text = []byte(textTemplate)
		}
	}
	return rows
}

// fill makes r, which came from newRows, the ith row.
func (d dataset) fill(r *Row, i int) {
	noise := mix(uint64(i))
	if d.shape == Random {
		setPartition(r, pick(noise, devices), true)
		r.Time = epoch + int64(i)
		putHex(r.Text[idAt:], mix(noise))
		putHex(r.Text[sessionAt:], mix(^noise))
		binary.BigEndian.PutUint64(r.Text[pageAt:], hex(uint32(noise&0xff)))
		return
	}
	sensor := i % d.sensors
	second := int64(i / d.sensors)
	setPartition(r, sensor, true)
	r.Time = epoch + second*1000 + int64(noise&15)
	r.Temperature = float64(1500+int64(sensor%1000)+second/16%500+int64(noise>>4&15)) / 100
	r.Humidity = float64(300+int64(sensor%400)+int64(noise>>8&7)) / 10
	r.Count = int64(sensor)*1000 + second*8 + int64(noise>>11&7)
}

// setPartition names the nth partition or an absent neighbour, which no range
// check can rule out.
func setPartition(r *Row, n int, present bool) {
	n *= 2
	if !present {
		n++
	}
	binary.BigEndian.PutUint64(r.Partition[8:], hex(uint32(n)))
}

// sameRow compares two rows, except for the byte that updates change.
func sameRow(got, want *Row) bool {
	if got.Time != want.Time || !bytes.Equal(got.Partition, want.Partition) || len(got.Text) != len(want.Text) {
		return false
	}
	if want.Text == nil {
		return digest(got) == digest(want)
	}
	return bytes.Equal(got.Text[:revisionAt], want.Text[:revisionAt]) && bytes.Equal(got.Text[revisionAt+1:], want.Text[revisionAt+1:])
}

// digest sums up a Series row, cheaply enough to leave a scan's speed alone.
func digest(r *Row) uint64 {
	return binary.BigEndian.Uint64(r.Partition[8:]) + 3*uint64(r.Time) +
		5*math.Float64bits(r.Temperature) + 7*math.Float64bits(r.Humidity) + 11*uint64(r.Count)
}

// mix is the SplitMix64 generator's xth output.
func mix(x uint64) uint64 {
	x = (x + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// pick maps a random number to [0, n).
func pick(random uint64, n int) int {
	high, _ := bits.Mul64(random, uint64(n))
	return int(high)
}

// hex returns the eight hexadecimal digits of v, as a big-endian word.
func hex(v uint32) uint64 {
	x := uint64(v)
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & 0x0f0f0f0f0f0f0f0f
	letters := (x + 0x0606060606060606) >> 4 & 0x0101010101010101
	return x + 0x3030303030303030 + letters*('a'-'0'-10)
}

func putHex(dst []byte, v uint64) {
	binary.BigEndian.PutUint64(dst, hex(uint32(v>>32)))
	binary.BigEndian.PutUint64(dst[8:], hex(uint32(v)))
}
