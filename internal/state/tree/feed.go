package tree

import "github.com/ebbdb/ebb/internal/state/manifest"

// Feed returns what the manifest says of the table's change feed.
func (t *Tree) Feed() manifest.Feed {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.feed
}

// SaveFeed records that the table's change feed has reached the given positions.
func (t *Tree) SaveFeed(feed manifest.Feed) error {
	return t.edit(Output{}, func(_ *Version, e *manifest.Edit) error {
		e.Tables[0].Feed = feed
		return nil
	}, nil)
}
