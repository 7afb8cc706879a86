package peers

import (
	"encoding/binary"
	"math"

	"github.com/ebbdb/ebb/bench/internal/workload"
)

// A codec maps rows to keys and opaque values, without allocating.
type codec struct {
	shape workload.Shape
	row   workload.Row
}

// appendKey inverts the time, so that a partition's newest row is its first.
func appendKey(dst, partition []byte, time int64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, partition...), ^uint64(time))
}

// appendPartitionEnd appends a key above all of a partition's.
func appendPartitionEnd(dst, partition []byte) []byte { return appendKey(dst, partition, 0) }

func (c *codec) appendValue(dst []byte, r *workload.Row) []byte {
	if c.shape == workload.Random {
		return append(dst, r.Text...)
	}
	dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(r.Temperature))
	dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(r.Humidity))
	return binary.LittleEndian.AppendUint64(dst, uint64(r.Count))
}

// decode returns a row that borrows from key and value.
func (c *codec) decode(key, value []byte) *workload.Row {
	r := &c.row
	r.Partition = key[:workload.KeySize]
	r.Time = int64(^binary.BigEndian.Uint64(key[workload.KeySize:]))
	if c.shape == workload.Random {
		r.Text = value
		return r
	}
	r.Temperature = math.Float64frombits(binary.LittleEndian.Uint64(value))
	r.Humidity = math.Float64frombits(binary.LittleEndian.Uint64(value[8:]))
	r.Count = int64(binary.LittleEndian.Uint64(value[16:]))
	return r
}
