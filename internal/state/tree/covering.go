package tree

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/ebbdb/ebb/internal/base/shortcut"
)

const (
	// fewFiles are as quick to look through as to search.
	fewFiles = 32
	// readsToIndex is how many reads of a version pay for indexing it, so that no version is slower for it.
	readsToIndex = 16
)

// fileIndex finds the files whose token ranges hold a token.
type fileIndex struct {
	reads atomic.Int32
	spans atomic.Pointer[spans]
}

// spans is an interval tree. They ascend by first token, and the middle one is the root.
type spans []span

type span struct {
	first, last int64
	maxLast     int64 // the greatest last in its subtree
	file        *File
}

// Covering returns some files by ascending id, among them all that cover a token.
// The result may lie in *scratch.
func (v *Version) Covering(token int64, scratch *[]*File) []*File {
	if len(v.Files) <= fewFiles || v.Files[0].off.Has(shortcut.FileIndex|shortcut.TokenRange) {
		return v.Files
	}
	index := v.index.spans.Load()
	if index == nil {
		if v.index.reads.Add(1) == readsToIndex {
			v.index.spans.Store(newSpans(v.Files))
		}
		return v.Files
	}
	*scratch = index.collect((*scratch)[:0], token)
	if len(*scratch) > len(v.Files)/4 {
		return v.Files // which need no sorting
	}
	slices.SortFunc(*scratch, byID)
	return *scratch
}

func newSpans(files []*File) *spans {
	all := make(spans, len(files))
	for i, f := range files {
		all[i] = span{first: f.Stats.MinToken, last: f.Stats.MaxToken, file: f}
	}
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	all.setMaxLast()
	return &all
}

func (s spans) setMaxLast() int64 {
	root := &s[len(s)/2]
	root.maxLast = root.last
	for _, side := range [...]spans{s[:len(s)/2], s[len(s)/2+1:]} {
		if len(side) > 0 {
			root.maxLast = max(root.maxLast, side.setMaxLast())
		}
	}
	return root.maxLast
}

func (s spans) collect(dst []*File, token int64) []*File {
	for ; len(s) > 0 && s[len(s)/2].maxLast >= token; s = s[len(s)/2+1:] {
		dst = s[:len(s)/2].collect(dst, token)
		root := &s[len(s)/2]
		if root.first > token {
			break
		}
		if root.last >= token {
			dst = append(dst, root.file)
		}
	}
	return dst
}
