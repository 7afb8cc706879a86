package sstable

import (
	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/schema"
)

// Each page of the index may have a filter of the rows and heads in its chunks. A page in which
// a range deletion is in force has none, since that concerns rows which it does not hold.

// minRowChance keeps a row filter to about ten bits a row. There are far more rows than partitions.
const minRowChance = 0.01

// rowChanceOf returns the chance of false positives in a file's row filters, or 0 if it is to have none.
func rowChanceOf(table *schema.Table, chance float64) float64 {
	if !wantsFilter(chance) {
		return 0
	}
	for i := range table.Columns {
		if column := &table.Columns[i]; column.Role == schema.Clustering && !isTime(column.Type.Kind) {
			return max(chance, minRowChance)
		}
	}
	// The file's own filter knows the only row of a partition, and its bounds those of a time series.
	return 0
}

func isTime(kind schema.Kind) bool {
	return kind == schema.Timestamp || kind == schema.TimeUUID || kind == schema.Date
}

// rowHash returns what stands for a row in a filter. A head has the empty clustering key.
func rowHash(token int64, clustering []byte) int64 { return token + schema.Token(clustering) }

// appendRowHashes appends the hash of each row and head of the chunk.
func (b *chunkBuilder) appendRowHashes(dst []int64) []int64 {
	for part := range b.keys.count {
		token := schema.Token(b.keys.at(part))
		for i := b.starts[part]; i < b.starts[part+1]; i++ {
			dst = append(dst, rowHash(token, b.clustering.at(int(i))))
		}
	}
	return dst
}

// Lacks reports whether the file is sure to say nothing about a row of the partition given to Aim:
// it has neither the row nor a range deletion around it. The partition's head may still concern it.
func (it *Iterator) Lacks(clustering []byte) bool {
	if !it.file.props.RowFilters || it.file.reader.store.off.Has(shortcut.RowFilter) {
		return false
	}
	key := it.partition.Key
	page := it.file.top.search(key, clustering)
	if page == len(it.file.pages) {
		return true
	}
	if !it.loadPage(page) {
		return false
	}
	return !it.page.rows.admits(rowHash(key.Token, clustering))
}
