package sstable

import (
	"slices"

	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

// Each page of the index may have a filter of the rows and heads in its chunks. A page in which
// a range deletion is in force has none, since that concerns rows which it does not hold.

// minRowChance keeps a row filter to about ten bits a row. There are far more rows than partitions.
const minRowChance = 0.01

// rowChanceOf returns the chance of false positives in a file's row filters, or 0 if it is to have none.
func rowChanceOf(table *schema.Table, chance float64) float64 {
	// A filter that is not cached would be read with its page each time, and may be far larger than a chunk.
	if !wantsFilter(chance) || !table.Options.Caching.Keys || !rowsInterleave(table) {
		return 0
	}
	return max(chance, minRowChance)
}

// rowsInterleave reports whether several files are likely to have rows in one stretch of a partition.
// They do not if a partition has only one row, or is a time series.
func rowsInterleave(table *schema.Table) bool {
	return slices.ContainsFunc(table.Columns, func(c schema.Column) bool {
		return c.Role == schema.Clustering && !isTime(c.Type.Kind)
	})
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

// Probe is a row or a head to look for in the filters of several files.
type Probe struct {
	key        row.Key
	clustering []byte
	hash       int64 // 0 until a filter needs it
}

// NewProbe returns the probe of a row. Its arguments must stay unchanged.
func NewProbe(key row.Key, clustering []byte) Probe { return Probe{key: key, clustering: clustering} }

func (p *Probe) rowHash() int64 {
	if p.hash == 0 {
		p.hash = rowHash(p.key.Token, p.clustering)
	}
	return p.hash
}

func (c *Contents) filtersRows() bool {
	return c.props.RowFilters && !c.reader.store.off.Has(shortcut.RowFilter)
}

// ExpectRow starts loading what Lacks needs. It does no I/O.
func (c *Contents) ExpectRow(p *Probe) {
	if !c.filtersRows() {
		return
	}
	if n := c.top.search(p.key, p.clustering); n < len(c.pages) {
		if page := c.pages[n].Load(); page != nil {
			page.rows.expect(p.rowHash())
		}
	}
}

// Lacks reports whether the file is sure to have neither a row nor a range deletion around it.
// The partition's head may still concern the row.
func (it *Iterator) Lacks(p *Probe) bool {
	if !it.file.filtersRows() {
		return false
	}
	n := it.file.top.search(p.key, p.clustering)
	if n == len(it.file.pages) {
		return true
	}
	return it.loadPage(n) && !it.page.rows.admits(p.rowHash())
}
