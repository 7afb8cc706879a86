package memtable

import "github.com/ebbdb/ebb/internal/data/row"

// listCursor is the row.Rows of a partition's skip list.
type listCursor struct {
	m       *Memtable
	seq     uint64
	p       *partition
	next    ref
	reverse bool
	folder  folder

	block        row.Block
	nodes        []ref
	keys, bodies [][]byte
	pause        int // rows to pass before trying for a block again
}

func (c *listCursor) Seek(s row.Slice) {
	var path [maxHeight]ref
	c.reverse, c.pause = s.Reverse, 0
	switch {
	case !s.Reverse && len(s.Start) == 0:
		c.next = c.p.first.load()
	case !s.Reverse:
		c.next = c.m.search(c.p, s.Start, &path)
	case len(s.End) > 0 && s.End[0] == row.Past:
		c.next = c.p.last.load()
	default:
		c.m.search(c.p, s.End, &path)
		c.next = path[0]
	}
}

func (c *listCursor) Next() *row.Row {
	for c.next != 0 {
		n := c.m.node(c.next)
		c.next = c.after(n)
		if r := c.folder.read(c.m, n.version.load(), c.seq); r != nil {
			r.Key = n.key()
			return r
		}
	}
	return nil
}

func (c *listCursor) Err() error { return nil }

func (c *listCursor) after(n *node) ref {
	if c.reverse {
		return n.prev.load()
	}
	return n.next.load()
}

// maxBlockBytes keeps a block of large rows near the size of a chunk.
const maxBlockBytes = 64 << 10

func (c *listCursor) NextBlock(span *row.Span) *row.Block {
	c.pause--
	if c.pause > 0 || c.next == 0 {
		return nil
	}
	walked := c.walk(span)
	n := span.Admitted(walked, func(i int) []byte { return c.keys[i] })
	b := &c.block
	if n > 0 {
		n = b.Gather(c.bodies[:n])
	}
	// Most of a walk is wasted where rows vary, or interleave with another source's.
	c.pause = 0
	if n < walked/2 {
		c.pause = walked
	}
	if n < row.MinBlock || span.NeedMarker && !b.Marker {
		return nil
	}
	b.Len, c.next = n, c.after(c.m.node(c.nodes[n-1]))
	b.Keys.Set(c.keys[:n])
	return b
}

// walk notes the next rows for as long as each is one visible, live, plain version with the TTL of
// the first, and returns how many there are.
func (c *listCursor) walk(span *row.Span) int {
	a, b := &c.m.arena, &c.block
	if c.nodes == nil {
		c.nodes, c.keys, c.bodies = make([]ref, row.MaxBlock), make([][]byte, row.MaxBlock), make([][]byte, row.MaxBlock)
		b.Timestamps, b.Nows = make([]int64, row.MaxBlock), make([]int64, row.MaxBlock)
	}
	nodes := c.nodes[:span.Max]
	keys := c.keys
	bodies := c.bodies
	timestamps := b.Timestamps
	nows := b.Nows
	i, bytes := 0, uint32(0)
	for r := c.next; r != 0 && i < len(nodes) && bytes < maxBlockBytes; i++ {
		n := (*node)(a.at(r))
		v := (*version)(a.at(n.version.load()))
		commit, body := (*commit)(a.at(v.commit)), v.body()
		if i == 0 {
			b.TTL = commit.base.TTL
		}
		if commit.seq > c.seq || v.under != 0 || commit.base.TTL != b.TTL || !row.IsPlain(body) || !span.Fits(len(body)) ||
			b.TTL != 0 && commit.base.Now+int64(b.TTL) <= span.Now {
			break
		}
		nodes[i] = r
		keys[i] = n.key()
		bodies[i] = body
		timestamps[i] = commit.base.Timestamp
		nows[i] = commit.base.Now
		r, bytes = c.after(n), bytes+v.size
	}
	return i
}
