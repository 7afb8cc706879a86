package memtable

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/ebbdb/ebb/internal/base/shortcut"
)

// node is a node of a partition's B+tree. Its rows lie in slots, numbered from 1 in the order of
// their arrival, and its permutation sorts them. A slot is written once, so one load of the
// permutation gives a reader a view that stays whole. A node that has no room is replaced.
//
// In the arena it is laid out as follows, without the parts that it does not need.
//
//	prefix         the bytes that all its keys start with, after zeros if they are fewer than 8
//	node
//	rows           a ref for each slot; in an inner node, the least row to the right
//	abbreviations  for each slot, the bytes of its key that follow the prefix
//	children       for each slot of an inner node, the two halves of the split that added it
type node struct {
	permutation atomic.Uint64
	prefixSize  uint16
	height      uint8 // 0 for a leaf
	form        form
}

// form says which parts a node has.
type form uint8

const (
	small       form = iota // a leaf with a few slots, for a partition's first rows
	plain                   // a leaf without abbreviations, which a time series has no use for
	abbreviated             // any other node
)

const (
	smallSlots = 4
	maxSlots   = 15

	abbreviationSize = 4
	maxPrefixSize    = 1 << 10

	// The offsets in bytes of a node's parts, and its sizes.
	rowsOffset          = 12
	smallSize           = rowsOffset + smallSlots*wordSize
	plainSize           = rowsOffset + maxSlots*wordSize
	abbreviationsOffset = plainSize
	leafSize            = abbreviationsOffset + (1+maxSlots)*abbreviationSize
	childrenOffset      = leafSize
	innerSize           = childrenOffset + 2*maxSlots*wordSize
)

// permutation lists a node's slots in key order, 4 bits each from the low end. Slot 0 fills the rest.
type permutation uint64

// inOrder returns the permutation of n slots that were filled in key order.
func inOrder(n int) permutation { return 0xFEDCBA987654321 & (1<<(4*n) - 1) }

func (p permutation) len() int { return (bits.Len64(uint64(p)) + 3) / 4 }

func (p permutation) slot(rank int) int { return int(p >> (uint(rank) * 4 & 63) & 15) }

// with returns p with the next free slot at a rank.
func (p permutation) with(rank int) permutation {
	shift := uint(rank) * 4 & 63
	before := p & (1<<shift - 1)
	return (p-before)<<4 | permutation(p.len()+1)<<shift | before
}

func (m *Memtable) node(r ref) *node { return (*node)(m.arena.at(r)) }

func (n *node) order() permutation { return permutation(n.permutation.Load()) }

func (n *node) at(offset int) unsafe.Pointer { return unsafe.Add(unsafe.Pointer(n), offset) }

func (n *node) prefix() []byte { return unsafe.Slice((*byte)(n.at(-int(n.prefixSize))), n.prefixSize) }

func (n *node) row(slot int) *ref { return (*ref)(n.at(rowsOffset + (slot-1)*wordSize)) }

// abbreviation returns that of a slot. Slot 0 has the greatest, so that a search needs no bound.
func (n *node) abbreviation(slot int) *uint32 {
	return (*uint32)(n.at(abbreviationsOffset + slot*abbreviationSize))
}

// half returns the left (0) or right (1) child of a slot.
func (n *node) half(slot, side int) *link { return n.halfAt(2*slot + side) }

func (n *node) halfAt(i int) *link { return (*link)(n.at(childrenOffset + (i-2)*wordSize)) }

// child returns the link to the rows between those at rank-1 and rank. It belongs to the newer of
// the two, since that one split what the older had there.
func (n *node) child(order permutation, rank int) *link {
	return n.halfAt(max(2*(order<<4).slot(rank)+1, 2*order.slot(rank)))
}

// abbreviate returns the first bytes of a key as a number. Of two keys, the lesser never has the
// greater number.
func abbreviate(key []byte) uint32 {
	if len(key) >= abbreviationSize {
		return binary.BigEndian.Uint32(key)
	}
	var padded uint32
	for i, b := range key {
		padded |= uint32(b) << (24 - 8*i)
	}
	return padded
}

// candidates returns the ranks of the rows that the node itself cannot tell from key. Those before
// lo are less, and those from hi on are greater.
func (n *node) candidates(order permutation, key []byte, off shortcut.Set) (lo, hi int) {
	if n.form != abbreviated || off.Has(shortcut.KeyPrefix) {
		return 0, order.len()
	}
	size := int(n.prefixSize)
	if !n.quicklyMatches(key) && !bytes.HasPrefix(key, n.prefix()) {
		if bytes.Compare(key, n.prefix()) > 0 {
			lo = order.len()
		}
		return lo, lo
	}
	sought := abbreviate(key[size:])
	// This binary search has no branch, since each would be mispredicted half of the time.
	lo += 8 & n.less(order.slot(7), sought)
	lo += 4 & n.less(order.slot(lo+3), sought)
	lo += 2 & n.less(order.slot(lo+1), sought)
	lo += 1 & n.less(order.slot(lo), sought)
	hi = lo
	for *n.abbreviation(order.slot(hi)) == sought && hi < order.len() {
		hi++
	}
	return lo, hi
}

// quicklyMatches reports whether key has the node's prefix, if one comparison of words can show it.
func (n *node) quicklyMatches(key []byte) bool {
	return len(key) >= 8 && n.prefixSize < 8 &&
		binary.BigEndian.Uint64(key)>>8>>((56-8*n.prefixSize)&63) == binary.BigEndian.Uint64((*[8]byte)(n.at(-8))[:])
}

// less returns all ones if the abbreviation of a slot is less than sought, and otherwise 0.
func (n *node) less(slot int, sought uint32) int {
	return int((int64(*n.abbreviation(slot)) - int64(sought)) >> 63)
}

// item is what a slot holds. Only those of inner nodes have halves.
type item struct {
	row         ref
	left, right ref
}

// takes reports whether the node has room for a key, and the key has its prefix.
func (n *node) takes(key []byte) bool {
	slots := maxSlots
	if n.form == small {
		slots = smallSlots
	}
	return n.order().len() < slots && (n.prefixSize == 0 || n.quicklyMatches(key) || bytes.HasPrefix(key, n.prefix()))
}

// add puts an item at a rank. The node must take its key.
func (n *node) add(rank int, it item, key []byte) {
	order := n.order()
	slot := order.len() + 1
	if n.form == abbreviated {
		*n.abbreviation(slot) = abbreviate(key[n.prefixSize:])
	}
	n.set(slot, it)
	n.permutation.Store(uint64(order.with(rank)))
}

func (n *node) set(slot int, it item) {
	*n.row(slot) = it.row
	if n.height > 0 {
		*n.half(slot, 0) = link(it.left)
		*n.half(slot, 1) = link(it.right)
	}
}

// addNode returns a node with no rows yet.
func (m *Memtable) addNode(f form, height uint8, prefix []byte) (ref, *node) {
	size := [...]int{small: smallSize, plain: plainSize, abbreviated: leafSize}[f]
	if height > 0 {
		size = innerSize
	}
	before := 0
	if f == abbreviated {
		before = (max(len(prefix), 8) + wordSize - 1) / wordSize
	}
	// An even ref aligns the permutation, as an atomic load needs.
	r := (m.arena.alloc((before+1)*wordSize+size) + ref(before) + 1) &^ 1
	n := m.node(r)
	*n = node{prefixSize: uint16(len(prefix)), height: height, form: f}
	if f == abbreviated {
		*(*uint64)(n.at(-8)) = 0
		copy(n.prefix(), prefix)
		*n.abbreviation(0) = 1<<32 - 1
	}
	return r, n
}
