package commitlog

import (
	"errors"
	"io/fs"
	"math"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/vfs"
)

// A Visitor receives a record, which is valid only during the call, and the
// position of its end. An error stops the reading and is returned as it is.
type Visitor func(end Position, record []byte) error

// ReplayOptions configures Replay and ReadSegment.
type ReplayOptions struct {
	// SkipDamage, if set, is given each corruption error in place of the
	// caller, and reading goes on from the next whole record.
	SkipDamage func(loss error)
}

// Replay visits every record in the segment of from and in later ones, and
// returns the position to give to [Open]. It changes no file. from is zero for
// the whole log, or else a position up to which the log was synced.
//
// A tail torn by a crash ends the log silently. Damage to what is known to
// have been synced, or a missing segment, is a corruption error with the file
// and the offset.
func Replay(fsys vfs.FS, dir string, from Position, opts ReplayOptions, visit Visitor) (next Position, err error) {
	p := &replay{fs: fsys, opts: opts, visit: visit, synced: from}
	if err := p.link(dir, from.Segment(), math.MaxUint32); err != nil {
		return 0, err
	}
	err = p.run(dir, from.Segment())
	return max(p.end, from), err
}

// ReadSegment visits the records of one segment file, as Replay would if the
// log had no other.
func ReadSegment(fsys vfs.FS, name string, opts ReplayOptions, visit Visitor) error {
	header, err := readHeader(fsys, name)
	if err != nil {
		return err
	}
	p := &replay{fs: fsys, opts: opts, visit: visit, chain: []link{{segmentHeader: header, name: name}}}
	if _, err := p.segment(0); !errors.Is(err, errTorn) {
		return err
	}
	return nil
}

func readHeader(fsys vfs.FS, name string) (header segmentHeader, err error) {
	err = withSegment(fsys, name, 0, func(r *segmentReader) error {
		header, err = r.header()
		return err
	})
	return header, err
}

// errTorn ends a replay at a break beyond all that is known to have been synced.
var errTorn = errors.New("torn tail")

// replay reads a chain of segments. A break is any place where the records stop short of a seal or
// of the next segment. It is damage if the log is known to have been synced past it, and
// otherwise the tail that a crash tore.
type replay struct {
	fs    vfs.FS
	opts  ReplayOptions
	visit Visitor
	chain []link
	live  uint32   // a segment that is still being written, at which the replay stops, or zero
	end   Position // of what has been read

	synced   Position // the log is known to have been durable up to here
	searched bool     // synced accounts for all frames after the first break
}

// A link is a segment in the chain of those that make up the log.
type link struct {
	segmentHeader
	name   string
	broken error // why the header is unusable, in which case previous is unknown
}

// link finds the segments to read. Each names the place that it follows, which
// voids any segments between: those were the torn tail of an earlier run.
func (p *replay) link(dir string, first, last uint32) error {
	numbers, err := listSegments(p.fs, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, number := range numbers {
		if number < first || number > last {
			continue
		}
		name := segmentPath(dir, number)
		header, err := readHeader(p.fs, name)
		if err == nil && header.number != number {
			err = fault.Corrupt(name, 0, "the header is another segment's")
		}
		switch {
		case err == nil:
			p.dropAfter(header.previous.Segment())
		case errors.Is(err, fault.ErrCorrupt):
			header = segmentHeader{number: number}
		default:
			return err
		}
		p.chain = append(p.chain, link{header, name, err})
	}
	return nil
}

// dropAfter takes the segments that follow the given one off the chain.
func (p *replay) dropAfter(number uint32) {
	for len(p.chain) > 0 && p.chain[len(p.chain)-1].number > number {
		p.chain = p.chain[:len(p.chain)-1]
	}
}

// run reads the chain, which must start with the segment first unless that is zero.
func (p *replay) run(dir string, first uint32) error {
	missing := func(number uint32) error {
		return fault.Corrupt(segmentPath(dir, number), 0, "the segment is missing")
	}
	promised := first // a segment that must exist, or zero
	for i, l := range p.chain {
		var err error
		switch {
		case promised != 0 && l.number != promised:
			err = p.lose(missing(promised))
		case i > 0 && l.broken == nil && !p.follows(i):
			err = p.broke(i, position(l.previous.Segment(), 0), missing(l.previous.Segment()))
		}
		if err == nil && l.broken != nil {
			err = p.broke(i, position(l.number, 0), l.broken)
		}
		if l.number == p.live {
			return err
		}
		if err == nil {
			promised, err = p.segment(i)
		}
		if errors.Is(err, errTorn) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	if promised != 0 {
		return p.lose(missing(promised))
	}
	return nil
}

// follows reports whether the ith segment states that it follows the one before it.
func (p *replay) follows(i int) bool {
	return i < len(p.chain) && p.chain[i].broken == nil && p.chain[i].previous.Segment() == p.chain[i-1].number
}

// segment reads the ith segment. If that is sealed, it returns the next one's number.
func (p *replay) segment(i int) (promised uint32, err error) {
	l := p.chain[i]
	err = withSegment(p.fs, l.name, l.number, func(r *segmentReader) error {
		// The next segment's header, if we have it, says where this one ends.
		bounded := p.follows(i + 1)
		var limit int64
		if bounded {
			limit = p.chain[i+1].previous.offset()
			r.size = min(r.size, limit)
		}
		offset := int64(segmentHeaderSize)
		for more := true; more; {
			stop, err := r.records(offset, p.visit)
			p.end = position(l.number, stop)
			if err != nil || r.err != nil || bounded && stop >= limit {
				return err
			}
			if f, ok := r.frame(stop); ok && f.kind == sealFrame {
				promised = l.number + 1
				return nil
			}
			offset, more = r.nextRecord(stop)
			if !more && !bounded && i+1 < len(p.chain) {
				// This may be the segment's true end. If later ones were synced, the
				// fault is in the one whose header should have told us.
				if err := p.search(i, p.end); err != nil || p.synced.Segment() > l.number {
					return err
				}
			}
			if err := p.broke(i, p.end, r.damage(stop)); err != nil {
				return err
			}
		}
		return nil
	})
	return promised, err
}

// broke judges a break in the log, met while reading the ith segment. It
// returns nil if the reading should go on past it.
func (p *replay) broke(i int, at Position, damage error) error {
	if err := p.search(i, at); err != nil {
		return err
	}
	if at >= p.synced {
		return errTorn
	}
	return p.lose(damage)
}

// search looks beyond the first break for evidence of how far the log was synced.
func (p *replay) search(i int, at Position) error {
	if p.searched {
		return nil
	}
	p.searched = true
	for _, l := range p.chain[i:] {
		from := max(at, position(l.number, segmentHeaderSize))
		err := withSegment(p.fs, l.name, l.number, func(r *segmentReader) error {
			p.synced = max(p.synced, r.synced(from.offset()))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *replay) lose(damage error) error {
	if p.opts.SkipDamage == nil {
		return damage
	}
	p.opts.SkipDamage(damage)
	return nil
}
