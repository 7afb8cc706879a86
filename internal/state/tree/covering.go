package tree

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/row"
)

const (
	// fewFiles are as quick to look through as to search.
	fewFiles = 32
	// readsToIndex is how many reads of a version pay for indexing it, so that no version is slower for it.
	readsToIndex = 16
)

// fileIndex finds the files that a read needs.
type fileIndex struct {
	reads  atomic.Int32
	layout atomic.Pointer[layout]
}

// layout is a version's files, arranged for searching.
type layout struct {
	runs  []Run   // by token
	loose []*File // in no run, by ascending id
	spans spans   // of the loose files, unless they are few
}

// spans is an interval tree. They ascend by first token, and the middle one is the root.
type spans []span

type span struct {
	first, last int64
	maxLast     int64 // the greatest last in its subtree
	file        *File
}

// layout returns the version's layout, or nil if that is not yet worth making.
func (v *Version) layout() *layout {
	l := v.index.layout.Load()
	if l == nil && len(v.Files) > 1 && v.index.reads.Add(1) == readsToIndex {
		l = newLayout(v.Files)
		v.index.layout.Store(l)
	}
	return l
}

func newLayout(files []*File) *layout {
	// It serves all later reads, so it must not end with the context of this one.
	l := &layout{runs: findRuns(context.Background(), files)}
	inRun := map[*File]bool{}
	for _, run := range l.runs {
		for _, p := range run.Parts {
			inRun[p.File] = true
		}
	}
	l.loose = slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return inRun[f] })
	if len(l.loose) > fewFiles && !files[0].off.Has(shortcut.FileIndex|shortcut.TokenRange) {
		l.spans = newSpans(l.loose)
	}
	return l
}

// Between returns the runs whose tokens lie from first to last, and all files that are in no run.
func (v *Version) Between(first, last int64) ([]Run, []*File) {
	l := v.layout()
	if l == nil {
		return nil, v.Files
	}
	return l.runsBetween(first, last), l.loose
}

// Around returns the runs of a token, and some other files by ascending id, among them all that
// cover it. The files may lie in *scratch.
func (v *Version) Around(token int64, scratch *[]*File) ([]Run, []*File) {
	l := v.layout()
	if l == nil {
		return nil, v.Files
	}
	return l.runsBetween(token, token), l.covering(token, scratch)
}

// Covering returns some files by ascending id, among them all that may concern a slice of a
// partition with the given token. The result may lie in *scratch.
func (v *Version) Covering(token int64, s *row.Slice, scratch *[]*File) []*File {
	runs, files := v.Around(token, scratch)
	if len(runs) == 0 {
		return files
	}
	files = append((*scratch)[:0], files...)
	for i := range runs {
		for _, p := range Within(runs[i].Parts, s) {
			files = append(files, p.File)
		}
	}
	slices.SortFunc(files, byID)
	*scratch = files
	return files
}

func (l *layout) runsBetween(first, last int64) []Run {
	runs := l.runs[sort.Search(len(l.runs), func(i int) bool { return l.runs[i].Partition.Token >= first }):]
	return runs[:sort.Search(len(runs), func(i int) bool { return runs[i].Partition.Token > last })]
}

func (l *layout) covering(token int64, scratch *[]*File) []*File {
	if l.spans == nil {
		return l.loose
	}
	*scratch = l.spans.collect((*scratch)[:0], token)
	if len(*scratch) > len(l.loose)/4 {
		return l.loose // which need no sorting
	}
	slices.SortFunc(*scratch, byID)
	return *scratch
}

func newSpans(files []*File) spans {
	all := make(spans, len(files))
	for i, f := range files {
		all[i] = span{first: f.Stats.MinToken, last: f.Stats.MaxToken, file: f}
	}
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	all.setMaxLast()
	return all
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
