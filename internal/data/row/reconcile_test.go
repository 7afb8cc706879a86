package row

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var (
	value     = Stamp{Timestamp: 5, Expiry: Never, Kind: Live}
	expiring  = Stamp{Timestamp: 5, Expiry: 110, TTL: 10, Kind: Live}
	expired   = Stamp{Timestamp: 5, Expiry: 110, TTL: 10, Kind: Expired}
	tombstone = Stamp{Timestamp: 5, Expiry: 100, Kind: Tombstone}
)

func TestTiesGoToWhatDiesAndThenToTheGreaterValue(t *testing.T) {
	later := Stamp{Timestamp: 6, Expiry: Never, Kind: Live}
	rising := []Cell{
		{}, {Stamp: value, Value: []byte("a")}, {Stamp: value, Value: []byte("b")},
		{Stamp: expiring, Value: []byte("a")}, {Stamp: expired}, {Stamp: tombstone}, {Stamp: later},
	}
	for i := range rising {
		for j := range rising {
			if got := rising[i].Beats(&rising[j]); got != (i > j) {
				t.Errorf("%v beats %v: %v", rising[i], rising[j], got)
			}
		}
	}
}

func TestDeletionHidesItsOwnTimestampButNoTombstoneThatLastsLonger(t *testing.T) {
	longer := Stamp{Timestamp: 5, Expiry: 101, Kind: Tombstone}
	if !tombstone.Hides(value) || !longer.Hides(tombstone) || tombstone.Hides(longer) || tombstone.Hides(Stamp{}) {
		t.Error("a tie between a deletion and what it covers went the wrong way")
	}
}

// randomRow draws from so few timestamps and paths that ties and shadowing are usual.
func randomRow(random *rand.Rand) *Row {
	base := func() Base {
		return Base{Timestamp: random.Int64N(4), Now: 100 + random.Int64N(2), TTL: random.Uint32N(2) * 10}
	}
	r := &Row{Key: []byte("k")}
	if random.IntN(2) == 0 {
		r.Marker = base().Live()
	}
	if random.IntN(5) == 0 {
		r.Deletion = base().Tombstone()
	}
	for column := uint32(1); column <= 2; column++ {
		for _, path := range []string{"", "a", "b", "c"} {
			c := Cell{Column: column, Path: []byte(path)}
			switch draw := random.IntN(4); {
			case draw == 0:
				c.Stamp = base().Tombstone()
			case draw == 1 && path != "":
				c.Stamp, c.Value = base().Live(), []byte{byte(random.IntN(2))}
			default:
				continue
			}
			r.Cells = append(r.Cells, c)
		}
	}
	return r
}

func widened(t *testing.T, r *Row) *Row {
	wide := &Row{Key: r.Key}
	if !wide.DecodeUpTo(0, Append(nil, r, Base{}), Base{}) {
		t.Fatalf("%v does not decode", r)
	}
	return wide
}

func merged(versions ...*Row) *Row {
	sum := versions[0]
	for _, v := range versions[1:] {
		next := new(Row)
		next.Merge(sum, v)
		sum = next
	}
	return sum
}

func describe(t *testing.T, r *Row) string {
	text := fmt.Sprint(r.Marker, r.Deletion, r.Before, r.After)
	if err := r.EachCell(func(c *Cell) { text += fmt.Sprint(*c) }); err != nil {
		t.Fatal(err)
	}
	return text
}

func TestMergeIsTheSameInAnyOrderWideOrNot(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		versions := []*Row{randomRow(random), randomRow(random), randomRow(random), randomRow(random)}
		partition := Base{Timestamp: random.Int64N(4) - 2, Now: 100}.Tombstone()
		want := merged(versions...)
		want.Cover(partition)

		random.Shuffle(len(versions), func(i, j int) { versions[i], versions[j] = versions[j], versions[i] })
		for i := range versions {
			if random.IntN(3) == 0 {
				versions[i] = widened(t, versions[i])
			}
		}
		got := merged(merged(versions[:2]...), merged(versions[2:]...))
		got.Cover(partition)
		if describe(t, got) != describe(t, want) {
			t.Fatalf("got  %s\nwant %s", describe(t, got), describe(t, want))
		}
	}
}

func TestMergeOfManyCellsIsWideAndOutlastsItsScratch(t *testing.T) {
	var halves [2]Row
	for i := range MaxCells + 2 {
		halves[i%2].Cells = append(halves[i%2].Cells, Cell{Stamp: value, Column: uint32(i + 1)})
	}
	sum := merged(&halves[0], &halves[1])
	clear(halves[0].Cells)
	var count uint32
	err := sum.EachCell(func(c *Cell) {
		if count++; c.Column != count {
			t.Fatalf("cell %d is of column %d", count, c.Column)
		}
	})
	if err != nil || sum.Wide == nil || count != MaxCells+2 {
		t.Errorf("%d cells, wide %v: %v", count, sum.Wide != nil, err)
	}
}

func TestPiecesSayWhatTheRowDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 500 {
		r := randomRow(random)
		r.After = tombstone
		var sum Row
		for piece, err := range widened(t, r).Pieces(Limits{PieceCells: 3, PieceBytes: 1 + random.IntN(6)}) {
			if err != nil || len(piece.Cells) > 3 || piece.After != tombstone {
				t.Fatalf("%v: %v", piece, err)
			}
			own := new(Row)
			own.Set(piece)
			own.Own(nil)
			if sum.Key == nil {
				sum = *own
				continue
			}
			if piece.Before != tombstone || piece.Marker != (Stamp{}) || piece.Deletion != (Stamp{}) {
				t.Fatalf("a later piece is %v", piece)
			}
			sum.Cells = append(sum.Cells, own.Cells...)
		}
		if describe(t, &sum) != describe(t, r) {
			t.Fatalf("got  %s\nwant %s", describe(t, &sum), describe(t, r))
		}
	}
}

func TestSubtractingARivalLeavesExactlyWhatItDoesNotHide(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 3000 {
		mine, other := merged(randomRow(random), new(Row)), randomRow(random)
		sum := merged(mine, other)
		want := slices.DeleteFunc(slices.Clone(mine.Cells), func(c Cell) bool {
			return c.Kind == Live && !slices.ContainsFunc(sum.Cells, func(d Cell) bool { return fmt.Sprint(c) == fmt.Sprint(d) })
		})
		var rival Rival
		rival.Reset(widened(t, other), Stamp{})
		var got []string
		for piece, err := range mine.Pieces(Limits{PieceCells: 2, PieceBytes: 100}) {
			if err != nil {
				t.Fatal(err)
			}
			rival.Subtract(piece)
			for _, c := range piece.Cells {
				got = append(got, fmt.Sprint(c))
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("%v less %v\ngot  %v\nwant %v", mine, other, got, want)
		}
	}
}

func TestDamageLateInAWideRowIsAnError(t *testing.T) {
	sound := &Row{Cells: []Cell{{Stamp: value, Column: 1}, {Stamp: value, Column: 2}, {Stamp: value, Column: 3, Value: []byte("xy")}}}
	disordered := &Row{Cells: []Cell{sound.Cells[0], sound.Cells[2], sound.Cells[1]}}
	whole := Append(nil, sound, Base{})
	for _, encoded := range [][]byte{whole[:len(whole)-1], Append(nil, disordered, Base{})} {
		var r Row
		r.DecodeUpTo(1, encoded, Base{})
		if err := merged(&r, sound).EachCell(func(*Cell) {}); !errors.Is(err, ErrMalformed) {
			t.Errorf("%x gives %v", encoded, err)
		}
	}
}
