package exec

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql/internal/syntax"
	"github.com/ebbdb/ebb/cql/internal/term"
	"github.com/ebbdb/ebb/cql/internal/value"
	"github.com/ebbdb/ebb/schema"
)

// step is a write with its values.
type step struct {
	*write
	env   *term.Env
	keys  selected
	using using
}

// using is the TTL and timestamp of a write.
type using struct {
	seconds, stamp   int64
	hasTTL, hasStamp bool
}

// bind sets what the write's USING clause gives.
func (u *using) bind(w *write, env *term.Env) error {
	if w.ttl != nil && !w.ttl.IsUnset(env) {
		v, err := w.ttl.Eval(env)
		if u.seconds, u.hasTTL = value.Int(v), true; err != nil {
			return err
		}
	}
	if w.timestamp == nil || w.timestamp.IsUnset(env) {
		return nil
	}
	v, err := w.timestamp.Eval(env)
	if u.stamp, u.hasStamp = value.Int(v), true; err == nil && len(v) == 0 {
		return syntax.Invalidf("invalid null value of timestamp")
	}
	return err
}

func (u *using) apply(staged ebb.Write) {
	if u.hasTTL {
		staged.TTL(time.Duration(u.seconds) * time.Second)
	}
	if u.hasStamp {
		staged.Timestamp(u.stamp)
	}
}

// writing is a running batch.
type writing struct {
	db     *ebb.DB
	batch  *ebb.Batch
	env    term.Env
	steps  []step
	values []ebb.Value
	// extraKeys counts those that IN adds, in all the steps.
	extraKeys int
}

var writings = sync.Pool{New: func() any { return new(writing) }}

func startWriting(db *ebb.DB) *writing {
	w := writings.Get().(*writing)
	if w.db != db {
		w.db, w.batch = db, db.NewBatch()
	}
	return w
}

func (w *writing) release() {
	w.batch.Reset()
	w.steps, w.extraKeys = w.steps[:0], 0
	writings.Put(w)
}

func (p *Plan) write(ctx context.Context, params *Params) (Outcome, error) {
	w := startWriting(p.scope.DB)
	defer w.release()
	if p.insert != nil {
		return Outcome{}, w.insert(ctx, p, params)
	}
	if err := w.add(p, params, &w.env); err != nil {
		return Outcome{}, err
	}
	return w.commit(ctx, p.batch.explicit)
}

// Entry is one statement of a batch.
type Entry struct {
	Plan   *Plan
	Params Params
}

// Batch runs writes as BEGIN BATCH does.
func Batch(ctx context.Context, db *ebb.DB, logged, counter bool, entries []Entry) (Outcome, error) {
	w := startWriting(db)
	defer w.release()
	writes, envs := make([]*write, len(entries)), make([]term.Env, len(entries))
	for i, e := range entries {
		if e.Plan.batch == nil || e.Plan.batch.explicit {
			return Outcome{}, syntax.Invalidf("only INSERT, UPDATE and DELETE are allowed in a batch")
		}
		if err := w.add(e.Plan, &e.Params, &envs[i]); err != nil {
			return Outcome{}, err
		}
		writes[i] = e.Plan.batch.writes[0]
	}
	if err := checkBatch(writes, logged, counter); err != nil {
		return Outcome{}, err
	}
	return w.commit(ctx, true)
}

// add adds a step for each write of a plan.
func (w *writing) add(p *Plan, params *Params, env *term.Env) error {
	if err := p.bind(env, params); err != nil {
		return err
	}
	for _, write := range p.batch.writes {
		w.steps = slices.Grow(w.steps, 1)[:len(w.steps)+1] // an old step lends its buffers
		s := &w.steps[len(w.steps)-1]
		s.write, s.env, s.using = write, env, using{stamp: params.Timestamp, hasStamp: params.HasTimestamp}
		if err := s.bind(); err != nil {
			return err
		}
		if w.extraKeys += max(s.keys.partitions.n, 1)*max(s.keys.prefixes.n, 1) - 1; w.extraKeys > maxKeys {
			return errTooManyKeys
		}
	}
	return nil
}

func (s *step) bind() error {
	if err := s.using.bind(s.write, s.env); err != nil {
		return err
	}
	if err := s.keys.bind(s.where, s.env); err != nil {
		return err
	}
	if t, prefixes := s.table, &s.keys.prefixes; t.CompactStorage && s.verb != syntax.Delete && prefixes.width == 1 &&
		slices.ContainsFunc(prefixes.values, func(v []byte) bool { return len(v) == 0 }) {
		return syntax.Invalidf("invalid empty value for clustering column %s of a COMPACT STORAGE table", names(t.Clustering()))
	}
	return nil
}

func (w *writing) commit(ctx context.Context, explicit bool) (Outcome, error) {
	for i := range w.steps {
		if s := &w.steps[i]; s.counter {
			return Outcome{}, w.count(ctx)
		} else if s.conditional() {
			return w.commitIf(ctx, s, explicit)
		}
	}
	if err := w.stageAll(ctx, w.batch, nil); err != nil {
		return Outcome{}, err
	}
	return Outcome{}, w.batch.Commit(ctx)
}

// stageAll adds every step to b. A snapshot means that b is that of a read-modify-write.
func (w *writing) stageAll(ctx context.Context, b *ebb.Batch, snapshot *ebb.Snapshot) error {
	for i := range w.steps {
		s := &w.steps[i]
		for p := range s.keys.partitions.n {
			if err := w.stage(ctx, b, snapshot, s, s.keys.partitions.at(p)); err != nil {
				return err
			}
		}
	}
	return b.Err()
}

// stage adds to b what a step writes in one partition.
func (w *writing) stage(ctx context.Context, b *ebb.Batch, snapshot *ebb.Snapshot, s *step, partition [][]byte) error {
	for i := range s.keys.spans {
		w.values = s.table.appendKey(w.values[:0], partition, &s.keys.spans[i])
		keyLen := len(w.values)
		if err := w.appendAssignments(ctx, snapshot, s, i == 0); err != nil {
			return err
		}
		var staged ebb.Write
		switch {
		case len(w.values) == keyLen && s.assignments != nil && (s.verb != syntax.Insert || s.static):
			continue // all were unset or empty
		case s.verb == syntax.Insert:
			staged = b.Insert(s.table.handle, w.values...)
		case s.verb == syntax.Update:
			staged = b.Update(s.table.handle, w.values...)
		default:
			staged = b.Delete(s.table.handle, w.values...)
		}
		u := s.using
		u.hasStamp = u.hasStamp && snapshot == nil // a read-modify-write picks its own
		u.apply(staged)
	}
	return nil
}

// appendAssignments appends to the key in w.values. Static columns are written once per partition.
func (w *writing) appendAssignments(ctx context.Context, snapshot *ebb.Snapshot, s *step, statics bool) (err error) {
	key := w.values
	for i := range s.assignments {
		a := &s.assignments[i]
		static := a.def.Role == schema.Static
		if static && !statics {
			continue
		}
		var row *ebb.Row
		if a.readsList() {
			if row, err = s.table.first(ctx, snapshot, key, static); err != nil {
				return err
			}
		}
		if w.values, err = a.appendValue(w.values, &s.table.columns[a.column], s.env, row); err != nil {
			return err
		}
	}
	return nil
}

// first returns the row with a key, or nil. For statics it is any row of the key's partition.
func (t *table) first(ctx context.Context, snapshot *ebb.Snapshot, key []ebb.Value, statics bool) (*ebb.Row, error) {
	if statics {
		key = key[:t.keyLen]
	}
	row := new(ebb.Row)
	if found, err := t.handle.Partition(key...).At(snapshot).First(ctx, row); !found {
		return nil, err
	}
	return row, nil
}
