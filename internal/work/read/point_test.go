package read

import (
	"math"
	"testing"

	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/state/tree"
	"github.com/ebbdb/ebb/schema"
)

func TestRowIsSettledOnlyOnceEveryColumnAndItsExistenceAre(t *testing.T) {
	const now, unsettled = 100, math.MinInt64
	integer := schema.Type{Kind: schema.Int}
	table := catalog.New(&schema.Table{
		Columns: []schema.Column{
			{ID: 1, Name: "p", Type: integer, Role: schema.PartitionKey},
			{ID: 2, Name: "v", Type: integer, Role: schema.Regular},
			{ID: 4, Name: "w", Type: integer, Role: schema.Regular},
		},
		Dropped: []schema.DroppedColumn{{Column: schema.Column{ID: 3}}}, LastColumnID: 4,
	}, true)
	live := func(timestamp int64) row.Stamp { return row.Base{Timestamp: timestamp}.Live() }
	expired := func(timestamp int64) row.Stamp { return row.Base{Timestamp: timestamp, TTL: now}.Live() }
	deleted := func(timestamp int64) row.Stamp { return row.Base{Timestamp: timestamp}.Tombstone() }
	type cells map[uint32]row.Stamp
	for name, c := range map[string]struct {
		marker row.Stamp
		cells  cells
		want   int64
	}{
		"the oldest cell":                {live(9), cells{2: live(7), 4: deleted(5)}, 5},
		"an older marker":                {live(3), cells{2: live(7), 4: live(5)}, 3},
		"an expired marker":              {expired(3), cells{2: deleted(7), 4: expired(5)}, 3},
		"a live cell and no marker":      {row.Stamp{}, cells{2: live(7), 4: deleted(8)}, 7},
		"only dead cells":                {row.Stamp{}, cells{2: expired(7), 4: deleted(8)}, unsettled},
		"a missing column":               {live(9), cells{2: live(9)}, unsettled},
		"a dropped column for a missing": {live(9), cells{2: live(9), 3: live(9)}, unsettled},
		"alive by a dropped column":      {row.Stamp{}, cells{2: deleted(7), 3: live(9), 4: deleted(8)}, unsettled},
		"a new column for a missing":     {live(9), cells{2: live(9), 5: live(9)}, unsettled},
	} {
		x := &row.Row{Marker: c.marker}
		for column := range uint32(6) {
			if stamp, ok := c.cells[column]; ok {
				x.Cells = append(x.Cells, row.Cell{Stamp: stamp, Column: column})
			}
		}
		r := pointRead{Reader: &Reader{query: new(Query), Snapshot: Snapshot{Version: &tree.Version{Table: table}, Now: now}}}
		r.versions.Add(x)
		if got := r.settled(); got != c.want {
			t.Errorf("%s: settled below %d, want %d", name, got, c.want)
		}
	}
}
