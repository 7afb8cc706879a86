package vfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// Crash returns what a power cut would leave if it lost everything unsynced.
// The result has m's capacity and no open files or locks; m is not changed.
func (m *Mem) Crash() *Mem { return m.crash(nil) }

// CrashRandomly is like [Mem.Crash], but some of what was not synced survives:
// each write may be kept, lost or torn, and each change to a directory kept or
// lost, whatever became of those before it. The same state and seed give the
// same result.
func (m *Mem) CrashRandomly(seed uint64) *Mem { return m.crash(rand.New(rand.NewPCG(seed, 0))) }

func (m *Mem) crash(random *rand.Rand) *Mem {
	m.mu.RLock()
	defer m.mu.RUnlock()
	c := crash{random: random, survivors: map[*node]*node{}}
	root := c.survivor(m.root)
	return &Mem{root: root, capacity: m.capacity, used: c.used}
}

type crash struct {
	random    *rand.Rand      // nil loses everything unsynced
	survivors map[*node]*node // so that hard links stay linked
	used      int64
}

func (c *crash) survivor(n *node) *node {
	s := c.survivors[n]
	if s == nil {
		s = &node{}
		c.survivors[n] = s
		if n.isDir() {
			s.entries = c.entries(n)
			s.syncedEntries = maps.Clone(s.entries)
		} else {
			s.data = c.data(n)
			s.syncedData = slices.Clone(s.data)
			c.used += s.footprint()
		}
	}
	s.refs++
	return s
}

// luck returns the chance that each of one node's unsynced changes survives.
// It varies by node, since all, none and nearly all are the telling cases.
func (c *crash) luck() float64 {
	if c.random == nil {
		return 0
	}
	chances := [...]float64{0, 0.5, 0.9, 1}
	return chances[c.random.IntN(len(chances))]
}

func (c *crash) entries(dir *node) map[string]*node {
	entries := maps.Clone(dir.syncedEntries)
	if luck := c.luck(); luck > 0 {
		for _, r := range dir.relinks {
			if c.random.Float64() < luck {
				r.apply(entries)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entries[name] = c.survivor(entries[name])
	}
	return entries
}

func (c *crash) data(file *node) []byte {
	data := slices.Clone(file.syncedData)
	if luck := c.luck(); luck > 0 {
		for _, e := range file.edits {
			if c.random.Float64() < luck {
				data = e.apply(data)
			} else if !e.truncate {
				data = c.tear(e, data)
			}
		}
	}
	return data
}

// tear applies a part of a write, or none of it.
func (c *crash) tear(e edit, file []byte) []byte {
	i, j := c.random.IntN(len(e.data)), c.random.IntN(len(e.data))
	head := edit{offset: e.offset, data: e.data[:min(i, j)]}
	tail := edit{offset: e.offset + int64(max(i, j)), data: e.data[max(i, j):]}
	switch c.random.IntN(5) {
	case 0:
		return head.apply(file)
	case 1:
		return tail.apply(file)
	case 2:
		return tail.apply(head.apply(file))
	case 3: // the file grew, but its bytes never came
		return edit{offset: e.end()}.apply(file)
	}
	return file
}
