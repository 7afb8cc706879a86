package deadrun

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ebbdb/ebb/internal/data/batch"
	"github.com/ebbdb/ebb/internal/data/catalog"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/schema"
)

var table = &catalog.Table{Table: &schema.Table{ID: 1}}

func partitionKey(n int) row.Key {
	bytes := binary.BigEndian.AppendUint32(nil, uint32(n))
	return row.Key{Token: schema.Token(bytes), Bytes: bytes}
}

func insertion(partition row.Key, key byte) *batch.Mutation {
	body := row.AppendPlainStart(nil, true)
	return &batch.Mutation{Kind: batch.Row, Table: table.ID, Partition: partition, Clustering: []byte{key}, Body: body}
}

const keyCount = 100

// history has, for each commit, the second at which each row dies. The last commit may be unpublished.
type history struct {
	Map
	random    *rand.Rand
	deaths    [][keyCount]int64
	published int
	now       int64
}

// write takes one step of a commit, so that reads come between any two.
func (h *history) write() {
	if h.published < len(h.deaths)-1 {
		h.published++
		return
	}
	deaths := h.deaths[h.published]
	watched := h.Begin(uint64(len(h.deaths)))
	for range 3 {
		deaths[h.random.IntN(keyCount)] = 0
	}
	key := h.random.IntN(keyCount)
	deaths[key] = h.now + h.random.Int64N(100)
	if watched {
		h.Cut(insertion(partitionKey(0), byte(key)))
	}
	h.deaths = append(h.deaths, deaths)
}

// view returns a recent view, and which rows are alive in it.
func (h *history) view() (View, func(key int) bool) {
	v := View{Table: table, Seq: uint64(max(0, h.published-h.random.IntN(3))), Now: h.now - h.random.Int64N(2)}
	return v, func(key int) bool { return h.deaths[v.Seq][key] > v.Now }
}

func (h *history) report() {
	v, alive := h.view()
	start := h.random.IntN(keyCount)
	end := start
	for end < keyCount && !alive(end) && h.random.IntN(20) > 0 {
		end++
	}
	if start < end {
		h.Report(v, partitionKey(0), []byte{byte(start)}, []byte{byte(end)}, end-start)
	}
}

func TestNoReadPassesALiveRowHoweverLateTheReports(t *testing.T) {
	passed := 0
	for seed := range uint64(100) {
		h := &history{random: rand.New(rand.NewPCG(seed, 1)), deaths: make([][keyCount]int64, 1), now: 1}
		for range 1000 {
			[]func(){h.write, h.write, h.report, h.report, func() { h.now++ }}[h.random.IntN(5)]()
			v, alive := h.view()
			from := []byte{byte(h.random.IntN(keyCount))}
			to := slices.Clone(from)
			h.Pass(v, partitionKey(0), &to, h.random.IntN(2) == 0)
			for key := range keyCount {
				if (key < int(from[0])) != (string([]byte{byte(key)}) < string(to)) {
					if passed++; alive(key) {
						t.Fatalf("seed %d: a read from %v to %v passes %d", seed, from, to, key)
					}
				}
			}
		}
	}
	if passed < 10_000 {
		t.Errorf("only %d rows were passed", passed)
	}
}

func (m *Map) knows(partition int) bool {
	var bound []byte
	return m.Pass(View{Table: table}, partitionKey(partition), &bound, false)
}

func TestPartitionInUseStaysWhileOthersExceedTheBudget(t *testing.T) {
	var m Map
	for n := range 100_000 {
		m.Report(View{Table: table}, partitionKey(n), nil, []byte{1}, 1)
		if !m.knows(0) || m.Size() > budget {
			t.Fatalf("after %d partitions the first is forgotten, or %d bytes are too many", n, m.Size())
		}
	}
	if m.knows(1) {
		t.Error("the second is still known")
	}
}

func TestWritesStopPayingForRunsThatNoReadUses(t *testing.T) {
	var m Map
	key := partitionKey(0)
	m.Report(View{Table: table}, key, nil, []byte{1}, 100)
	for range idleWrites {
		m.Cut(insertion(key, 2))
	}
	if m.Watches(table.ID, key.Token) {
		t.Error("the partition is still watched")
	}
}

// A write during a truncate outlives it, and the deletion that hid the write does not.
func TestRunServesNoReadAcrossATruncate(t *testing.T) {
	var m Map
	m.Report(View{Table: table}, partitionKey(0), nil, []byte{1}, 1)
	if !m.knows(0) || m.Pass(View{Table: table, Truncations: 1}, partitionKey(0), new([]byte), false) {
		t.Error("the run serves the wrong reads")
	}
}
