package purge

import (
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

var table = &schema.Table{
	Options: schema.Options{GCGrace: 10, PurgeWithin: 100},
	Dropped: []schema.DroppedColumn{{Column: schema.Column{ID: 9}, At: 5}},
}

// stored is an SSTable of one row.
type stored struct{ File }

func (f *stored) Facts() *File          { return &f.File }
func (*stored) SharesRows(*stored) bool { return true }

func fileOf(stamps ...row.Stamp) *stored {
	f := new(stored)
	f.Stats.Summary = row.NewSummary()
	for _, s := range stamps {
		f.Stats.Add(s)
	}
	f.Hides, f.Hidden = DeletionsOf(f.Stats.Summary), Unflagged
	return f
}

func flagged(f *stored, death int64) *stored {
	f.Hidden = Flag{By: death, At: death}
	return f
}

func value(timestamp int64) row.Stamp { return row.Base{Timestamp: timestamp}.Live() }

func expiring(timestamp int64, ttl uint32) row.Stamp {
	return row.Base{Timestamp: timestamp, TTL: ttl}.Live()
}

func deletion(timestamp, now int64) row.Stamp {
	return row.Base{Timestamp: timestamp, Now: now}.Tombstone()
}

func TestFlushFlagsWhateverMayBeHidden(t *testing.T) {
	const arrived = 40
	for name, c := range map[string]struct {
		flushed, old     row.Stamp
		onFlushed, onOld Flag
	}{
		"a deletion":                {deletion(2, 50), value(1), Unflagged, Flag{50, 50}},
		"a tie":                     {deletion(1, 50), value(1), Unflagged, Flag{50, 50}},
		"an older deletion":         {deletion(1, 50), value(2), Unflagged, Unflagged},
		"a cell that will expire":   {expiring(2, 70), value(1), Unflagged, Flag{70, 70}},
		"a plain overwrite":         {value(2), value(1), Unflagged, Unflagged},
		"a write dead on arrival":   {value(1), deletion(2, 30), Flag{30, arrived}, Unflagged},
		"nothing but two deletions": {deletion(2, 50), deletion(1, 30), Unflagged, Unflagged},
	} {
		onFlushed, onOld := FlagsBetween(fileOf(c.flushed), fileOf(c.old), arrived)
		if onFlushed != c.onFlushed || onOld != c.onOld {
			t.Errorf("%s: the flags are %v and %v", name, onFlushed, onOld)
		}
	}
}

type blockers []Blocker

func (b blockers) Blockers() []Blocker { return b }

// BlockersAt puts them all at one key.
func (b blockers) BlockersAt(clustering []byte) []Blocker {
	if string(clustering) == "blocked" {
		return b
	}
	return nil
}

func TestOnlyRangesAndHeadsStayForValuesAtOtherKeys(t *testing.T) {
	filter := NewFilter(catalog.New(table, true), 50, blockers{Unexamined(1, row.Never)})
	dead := row.Base{Timestamp: 5, Now: 1}.Tombstone()
	for _, c := range []struct {
		key           string
		isHead, stays bool
	}{{"blocked", false, true}, {"free", false, false}, {"", true, true}} {
		r := row.Row{Key: []byte(c.key), Deletion: dead, Before: dead, After: dead, Cells: []row.Cell{{Stamp: dead, Column: 1}}}
		filter.Sift(&r, c.isHead)
		if r.Before != dead || r.After != dead || (r.Deletion == dead) != c.stays || (len(r.Cells) == 1) != c.stays {
			t.Errorf("at %q, what stays is %+v", c.key, r)
		}
	}
}

func TestDeadStampStaysForItsGraceAndForWhatItMayHide(t *testing.T) {
	const now = 50
	for name, c := range map[string]struct {
		stamp   row.Stamp
		outside blockers
		want    bool
	}{
		"within its grace":                  {deletion(5, 41), nil, true},
		"past it":                           {deletion(5, 40), nil, false},
		"expired, and its grace long over":  {expiring(5, 50), nil, false},
		"a flagged value that ties":         {deletion(5, 40), blockers{flagged(fileOf(value(5)), 40).Blocker()}, true},
		"an expired cell over such a value": {expiring(5, 40), blockers{flagged(fileOf(value(4)), 40).Blocker()}, true},
		"a newer value":                     {deletion(5, 40), blockers{flagged(fileOf(value(6)), 40).Blocker()}, false},
		"an unflagged value":                {deletion(5, 40), blockers{fileOf(value(4)).Blocker()}, false},
		"a flag of a later death":           {deletion(5, 40), blockers{flagged(fileOf(value(4)), 41).Blocker()}, false},
		"a flagged value about to expire":   {deletion(5, 40), blockers{flagged(fileOf(expiring(4, 51)), 40).Blocker()}, true},
		"a flagged value that has expired":  {deletion(5, 40), blockers{flagged(fileOf(expiring(4, 50)), 40).Blocker()}, false},
		"an expired value with no flag yet": {deletion(5, 40), blockers{Unexamined(4, 45)}, true},
		"an empty memtable":                 {deletion(row.Never, 40), blockers{Unexamined(row.Never, AnyStamp)}, false},
	} {
		filter := NewFilter(catalog.New(table, true), now, c.outside)
		if kept := filter.Keep(&c.stamp, 1); kept != c.want || c.stamp.Kind == row.Live {
			t.Errorf("%s: kept %v, as %+v", name, kept, c.stamp)
		}
	}
}

func TestMergeKeepsAFlagWhileAValueMayBeHiddenOrWas(t *testing.T) {
	input := flagged(fileOf(expiring(5, 50)), 10)
	for name, c := range map[string]struct {
		start, end int64
		others     []*stored
		want       Flag
	}{
		"the tombstone is elsewhere":      {20, 30, []*stored{fileOf(deletion(5, 10))}, input.Hidden},
		"a value has replaced it":         {20, 30, []*stored{fileOf(value(7))}, input.Hidden},
		"it was an input too":             {20, 30, []*stored{fileOf(value(4))}, Unflagged},
		"it may have gone during the job": {49, 50, nil, input.Hidden},
		"the job removed the value":       {50, 60, nil, Unflagged},
	} {
		in := NewInheritance(c.start, c.end)
		in.Add(&input.File, input.Hidden)
		if got := Inherit(in, input, c.others); got != c.want {
			t.Errorf("%s: the output's flag is %v", name, got)
		}
	}
}

func TestCrossCheckReadsTiesAndRewritesExpiredValues(t *testing.T) {
	f, older, tie := fileOf(expiring(5, 50)), fileOf(deletion(4, 0)), fileOf(deletion(5, 0))
	if got := Rivals(f, []*stored{older, f, tie}); !slices.Equal(got, []*stored{tie}) {
		t.Errorf("the rivals are %v", got)
	}
	if rules := For(table); !rules.MayStay(&f.File, 49, 0) || rules.MayStay(&f.File, 50, 0) {
		t.Error("the file must be rewritten just when its value has expired")
	}
}

func TestFileIsDroppedOnceAllIsPastItsGraceAndNothingNeedsIt(t *testing.T) {
	rules := For(table)
	f := fileOf(expiring(5, 25), deletion(7, 20))
	if at := rules.DeadAt(&f.File); at != 30 {
		t.Errorf("the file is dead at %d", at)
	}
	if at := rules.DeadAt(&fileOf(value(1), deletion(7, 20)).File); at != row.Never {
		t.Errorf("a file with a lasting value is dead at %d", at)
	}
	if !Blocks(flagged(fileOf(value(5)), 25), f, 30) || Blocks(flagged(fileOf(value(8)), 20), f, 30) {
		t.Error("just the file with a value that the last death may hide must block it")
	}
}

func TestDeadlineRunsFromTheEarliestCause(t *testing.T) {
	rules := For(table)
	withDropped := fileOf(value(1))
	withDropped.Stats.Columns = []uint32{9}
	for want, f := range map[int64]*stored{
		150:       fileOf(expiring(1, 50)),
		130:       fileOf(expiring(1, 50), deletion(1, 20)),
		110:       flagged(fileOf(expiring(1, 50)), 10),
		105:       withDropped,
		row.Never: fileOf(value(1)),
	} {
		if got := rules.Deadline(rules.Since(&f.File)); got != want {
			t.Errorf("the deadline is %d, want %d", got, want)
		}
	}
}
