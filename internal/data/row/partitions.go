package row

// MaxTiny is the most rows of a partition in a PartitionBlock. A larger one fills blocks of its own.
const MaxTiny = 16

// PartitionBlock is a Block of whole partitions, in order, that have no heads and few rows each.
// No two have the same token. It saves a scan all that it would do to enter and leave each.
type PartitionBlock struct {
	Block
	Tokens     []int64 // of each row
	Partitions Vector  // the key of each row's partition
}

// End returns where the partition of row i ends.
func (b *PartitionBlock) End(i int) int {
	end := i + 1
	for end < b.Len && b.Tokens[end] == b.Tokens[i] {
		end++
	}
	return end
}

// Key returns the partition of row i, whose bytes may lie in buf.
func (b *PartitionBlock) Key(i int, buf *Unpacked) Key {
	return Key{Token: b.Tokens[i], Bytes: b.Partitions.At(i, buf)}
}

// KeysSize returns the bytes of the partitions' keys.
func (b *PartitionBlock) KeysSize() (size int) {
	for i := 0; i < b.Len; i = b.End(i) {
		size += b.Partitions.Total(i, i+1)
	}
	return size
}

// BlockSource is a Source that can give many tiny partitions at once.
type BlockSource interface {
	Source
	// FillPartitions may follow NextPartition. If that partition and enough after it fit a block
	// within the span, whose slice and rival it ignores, it sets b to them and returns true. The
	// last of them is then the current one. The block is valid until the next call.
	FillPartitions(b *PartitionBlock, span *Span) bool
}
