package exec

import (
	"context"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql/internal/syntax"
	"github.com/ebbdb/ebb/cql/internal/term"
	"github.com/ebbdb/ebb/cql/internal/value"
	"github.com/ebbdb/ebb/schema"
)

// tally is what a batch does to the counters of one partition.
type tally struct {
	table     *table
	partition [][]byte
	deletions []*step
	// Each counter is written once, since a batch has one timestamp.
	increments map[counterID]*increment
}

type partitionID struct {
	table uint32
	key   string
}

type counterID struct {
	column     uint32
	clustering string
}

type increment struct {
	key    []ebb.Value
	column *ebb.RawColumn
	static bool
	by     int64
}

// count commits steps on counter tables, one partition at a time.
func (w *writing) count(ctx context.Context) error {
	tallies := map[partitionID]*tally{}
	for i := range w.steps {
		s := &w.steps[i]
		for p := range s.keys.partitions.n {
			partition := s.keys.partitions.at(p)
			id := partitionID{s.table.ID, string(term.AppendPartitionKey(nil, partition))}
			if tallies[id] == nil {
				tallies[id] = &tally{table: s.table, partition: partition, increments: map[counterID]*increment{}}
			}
			if err := tallies[id].add(s, w.batch); err != nil {
				return err
			}
		}
	}
	for _, t := range tallies {
		query := t.table.handle.Partition(t.table.appendKey(nil, t.partition, &span{})...)
		if err := query.Modify(ctx, func(s *ebb.Snapshot, b *ebb.Batch) error { return w.stageTally(ctx, s, b, t) }); err != nil {
			return err
		}
	}
	return nil
}

// add tries the step's keys on a batch that is never committed, so that a bad one stops all partitions.
func (t *tally) add(s *step, trial *ebb.Batch) error {
	for i := range s.keys.spans {
		key := s.table.appendKey(nil, t.partition, &s.keys.spans[i])
		trial.Reset()
		if trial.Delete(s.table.handle, key...); trial.Err() != nil {
			return trial.Err()
		}
		for _, a := range s.assignments {
			if s.verb == syntax.Delete || a.value.IsUnset(s.env) || a.def.Role == schema.Static && i > 0 {
				continue
			}
			by, err := a.value.Eval(s.env)
			if err != nil {
				return err
			} else if by == nil {
				return syntax.Invalidf("invalid null value for counter increment of %s", a.def.Name)
			}
			if inc := t.increment(s, &a, key, s.keys.spans[i].prefix); a.action == addTo {
				inc.by += value.Int(by)
			} else {
				inc.by -= value.Int(by)
			}
		}
	}
	if s.verb == syntax.Delete {
		t.deletions = append(t.deletions, s)
	}
	return nil
}

func (t *tally) increment(s *step, a *assignment, key []ebb.Value, clustering [][]byte) *increment {
	static := a.def.Role == schema.Static
	if static {
		key, clustering = key[:s.table.keyLen], nil
	}
	var encoded []byte
	for i, v := range clustering {
		encoded = s.table.Clustering()[i].Type.AppendOrdered(encoded, v, false)
	}
	id := counterID{a.def.ID, string(encoded)}
	if t.increments[id] == nil {
		t.increments[id] = &increment{key: key, column: &s.table.columns[a.column], static: static}
	}
	return t.increments[id]
}

func (w *writing) stageTally(ctx context.Context, snapshot *ebb.Snapshot, b *ebb.Batch, t *tally) error {
	for _, inc := range t.increments {
		row, err := t.table.first(ctx, snapshot, inc.key, inc.static)
		if err != nil {
			return err
		}
		sum := value.AppendInt(nil, schema.Counter, value.Int(inc.column.Bytes(row))+inc.by)
		w.values = append(append(w.values[:0], inc.key...), inc.column.Is(sum))
		b.Update(t.table.handle, w.values...)
	}
	for _, s := range t.deletions {
		if err := w.stage(ctx, b, snapshot, s, t.partition); err != nil {
			return err
		}
	}
	return nil
}
