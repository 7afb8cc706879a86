package commitlog

import (
	"fmt"
	"slices"

	"github.com/ebbdb/ebb/internal/base/fault"
)

// Read visits the durable records after from, among those appended since Open,
// and returns the position to read from next time, also after an error. from
// is the end of a record, a result of End, Synced or Read, or zero for the
// oldest record kept. The caller must not release what is being read.
func (l *Log) Read(from Position, visit Visitor) (next Position, err error) {
	synced := l.Synced()
	segments := l.ownSegments()
	if from != 0 && from < segments[0].previous {
		return from, fmt.Errorf("%w: commit log position %v is released or from before the log was opened", fault.ErrInvalid, from)
	}
	next = from
	for i, s := range segments {
		end := synced
		if i+1 < len(segments) {
			end = min(end, segments[i+1].previous)
		}
		if next >= end || s.number > synced.Segment() {
			continue
		}
		next = max(next, position(s.number, segmentHeaderSize))
		err = withSegment(l.fs, segmentPath(l.dir, s.number), s.number, func(r *segmentReader) error {
			r.size = min(r.size, end.offset())
			stop, err := r.records(next.offset(), visit)
			next = position(s.number, stop)
			if err == nil && next < end {
				return r.damage(stop)
			}
			return err
		})
		if err != nil {
			break
		}
	}
	return next, err
}

// Replay visits the durable records after from, those of earlier runs included. from is zero for
// the oldest record kept. Appends may go on, but the caller must not release what is being read.
func (l *Log) Replay(from Position, opts ReplayOptions, visit Visitor) error {
	oldest := l.oldest()
	if from != 0 && from.Segment() < oldest {
		return fmt.Errorf("%w: the segment of commit log position %v has been released or lost", fault.ErrInvalid, from)
	}
	// Reading starts with a whole segment, since nothing says that from is the end of a record.
	first := max(from.Segment(), oldest)
	later := func(end Position, record []byte) error {
		if end <= from {
			return nil
		}
		return visit(end, record)
	}
	if first < l.first.number {
		p := &replay{fs: l.fs, opts: opts, visit: later, synced: l.first.previous, live: l.first.number}
		if err := p.link(l.dir, first, l.first.number); err != nil {
			return err
		}
		if err := p.run(l.dir, 0); err != nil {
			return err
		}
		first = l.first.number
	}
	_, err := l.Read(position(first, segmentHeaderSize), later)
	return err
}

// ownSegments returns the segments started since Open and not yet released.
func (l *Log) ownSegments() []segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.segments), func(s segment) bool { return s.inherited })
}
