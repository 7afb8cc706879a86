package exec

import (
	"time"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql/internal/syntax"
	"github.com/ebbdb/ebb/cql/internal/term"
	"github.com/ebbdb/ebb/cql/internal/value"
)

// timing is the TTL and timestamp of a write.
type timing struct {
	seconds, timestamp   int64
	hasTTL, hasTimestamp bool
	// fromDriver means that the timestamp is the request's default, and not from USING TIMESTAMP.
	fromDriver bool
}

func defaultTiming(params *Params) timing {
	return timing{timestamp: params.Timestamp, hasTimestamp: params.HasTimestamp, fromDriver: params.HasTimestamp}
}

// bind sets what the write's USING clause gives.
func (t *timing) bind(w *write, env *term.Env) error {
	if w.ttl != nil && !w.ttl.IsUnset(env) {
		v, err := w.ttl.Eval(env)
		if err != nil {
			return err
		}
		t.seconds = value.Int(v)
		t.hasTTL = true
	}
	if w.timestamp == nil || w.timestamp.IsUnset(env) {
		return nil
	}
	v, err := w.timestamp.Eval(env)
	if err != nil {
		return err
	}
	if len(v) == 0 {
		return syntax.Invalidf("invalid null value of timestamp")
	}
	t.timestamp = value.Int(v)
	t.hasTimestamp = true
	t.fromDriver = false
	return nil
}

func (t *timing) apply(staged ebb.Write) {
	if t.hasTTL {
		staged.TTL(time.Duration(t.seconds) * time.Second)
	}
	if t.hasTimestamp {
		staged.Timestamp(t.timestamp)
	}
}
