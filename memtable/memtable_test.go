package memtable_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/ebbdb/ebb/memtable"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func scan(m *memtable.Memtable, keys memtable.Range) (all []memtable.Entry, _ error) {
	for e, err := range m.Scan(keys) {
		if err != nil {
			return all, err
		}
		all = append(all, e)
	}
	return all, nil
}

func same(a, b memtable.Entry) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && a.Timestamp == b.Timestamp && a.Deleted == b.Deleted
}

// randomKey favours the empty key, prefixes of one another, and the least and greatest bytes.
func randomKey(random *rand.Rand) []byte {
	key := make([]byte, random.IntN(4))
	for i := range key {
		key[i] = []byte{0, 1, 0x40, 0xFE, 0xFF}[random.IntN(5)]
	}
	return key
}

type model map[string]memtable.Entry

func (m model) scan(keys memtable.Range) (all []memtable.Entry) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if key >= string(keys.Start) && (keys.End == nil || key < string(keys.End)) {
			all = append(all, m[key])
		}
	}
	if keys.Reverse {
		slices.Reverse(all)
	}
	return all
}

func TestAMemtableIsAnOrderedMap(t *testing.T) {
	timestamps := []int64{math.MinInt64, -1, 0, 0, 1, 2, 3, math.MaxInt64}
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := memtable.New()
		want := model{}
		var newest int64
		for step := range 600 {
			e := memtable.Entry{Key: randomKey(random), Timestamp: newest, Deleted: random.IntN(4) == 0}
			if !e.Deleted {
				e.Value = bytes.Repeat([]byte{byte(random.Uint32())}, random.IntN(1<<random.IntN(12)))
			}
			switch {
			case seed%2 == 0 && random.IntN(3) > 0:
				e.Timestamp = timestamps[random.IntN(1+step*len(timestamps)/600)]
				must(t, m.Apply(e))
			case e.Deleted:
				must(t, m.Delete(e.Key))
			default:
				must(t, m.Put(e.Key, e.Value))
			}
			newest = max(newest, e.Timestamp)
			if old, ok := want[string(e.Key)]; !ok || e.Timestamp >= old.Timestamp {
				want[string(e.Key)] = e
			}

			key := randomKey(random)
			got, found, err := m.Get(key)
			if entry, ok := want[string(key)]; err != nil || found != ok || !same(got, entry) {
				t.Fatalf("seed %d: %q has %v, %v, %v; want %v", seed, key, got, found, err, entry)
			}
			keys := memtable.Range{Start: key, Reverse: random.IntN(2) == 0}
			if random.IntN(2) == 0 {
				keys.End = randomKey(random)
			}
			if all, err := scan(m, keys); err != nil || !slices.EqualFunc(all, want.scan(keys), same) {
				t.Fatalf("seed %d: %v has %v, %v; want %v", seed, keys, all, err, want.scan(keys))
			}
		}
		must(t, m.Close())
	}
}

func TestAScanSeesOneMomentWhileOthersWriteAndClose(t *testing.T) {
	m := memtable.New()
	var all sync.WaitGroup
	for writer := range 2 {
		all.Go(func() {
			// Each write adds a key, and sets the count of the writer's keys to match.
			for n := 1; n <= 3000; n++ {
				count := memtable.Entry{Key: []byte{byte(writer)}, Timestamp: int64(n)}
				added := memtable.Entry{Key: fmt.Appendf([]byte{byte(writer)}, "%d", n*7919%10007)}
				if err := m.Apply(added, count); err != nil {
					wantError(t, err, memtable.ErrClosed)
					return
				}
			}
		})
	}
	for writer := range 2 {
		all.Go(func() {
			defer m.Close()
			for reverse := false; ; reverse = !reverse {
				entries, err := scan(m, memtable.Range{Start: []byte{byte(writer)}, End: []byte{byte(writer + 1)}, Reverse: reverse})
				if err != nil {
					wantError(t, err, memtable.ErrClosed)
					return
				}
				if reverse {
					slices.Reverse(entries)
				}
				sorted := slices.IsSortedFunc(entries, func(a, b memtable.Entry) int { return bytes.Compare(a.Key, b.Key) })
				if len(entries) > 0 && (!sorted || entries[0].Timestamp != int64(len(entries)-1)) {
					t.Errorf("the count is %d, with %d keys", entries[0].Timestamp, len(entries)-1)
				}
				if len(entries) > 2000 {
					return
				}
			}
		})
	}
	all.Wait()
}

func TestEntriesAndScansOutliveClose(t *testing.T) {
	fill := func(letter string) *memtable.Memtable {
		m := memtable.New()
		for i := range 500 {
			must(t, m.Put(fmt.Append(nil, i), bytes.Repeat([]byte(letter), 100)))
		}
		return m
	}
	m := fill("a")
	var kept []memtable.Entry
	for e, err := range m.Scan(memtable.Range{}) {
		must(t, err)
		if kept == nil {
			must(t, errors.Join(m.Put([]byte("unseen"), nil), m.Close()))
			must(t, fill("b").Close())
		}
		kept = append(kept, e)
	}
	must(t, fill("c").Close()) // This one may reuse the memory.
	if len(kept) != 500 || slices.ContainsFunc(kept, func(e memtable.Entry) bool { return bytes.Count(e.Value, []byte("a")) != 100 }) {
		t.Fatalf("the %d entries have changed", len(kept))
	}
}

func TestSizeCountsOverwrittenValuesToo(t *testing.T) {
	m := memtable.New()
	defer m.Close()
	if m.Size() != 0 {
		t.Fatal(m.Size())
	}
	for range 1000 {
		must(t, m.Put([]byte("key"), make([]byte, 1000)))
	}
	if size := m.Size(); size < 1_000_000 || size > 1_500_000 {
		t.Fatal(size)
	}
}

func TestTheLargestEntryIsTakenAndMisuseGivesErrors(t *testing.T) {
	m := memtable.New()
	key := bytes.Repeat([]byte{0xFF}, 65536)
	value := make([]byte, 32<<20+1)
	wantError(t, m.Put(key, nil), memtable.ErrInvalid)
	wantError(t, m.Delete(key), memtable.ErrInvalid)
	wantError(t, m.Put(nil, value), memtable.ErrInvalid)
	wantError(t, m.Apply(memtable.Entry{}, memtable.Entry{Deleted: true, Value: value[:1]}), memtable.ErrInvalid)
	largest := memtable.Entry{Key: key[1:], Value: value[1:]}
	must(t, errors.Join(m.Apply(), m.Apply(largest)))
	if all, err := scan(m, memtable.Range{}); err != nil || len(all) != 1 || !same(all[0], largest) {
		t.Fatalf("%d entries, %v", len(all), err)
	}

	must(t, errors.Join(m.Close(), m.Close()))
	for m, want := range map[*memtable.Memtable]error{m: memtable.ErrClosed, nil: memtable.ErrInvalid, {}: memtable.ErrInvalid} {
		wantError(t, m.Put(nil, nil), want)
		_, _, err := m.Get(nil)
		wantError(t, err, want)
		_, err = scan(m, memtable.Range{})
		wantError(t, err, want)
		if m.Size() != 0 || m.Close() != nil {
			t.Error("a memtable that is not open has a size, or fails to close")
		}
	}
}
