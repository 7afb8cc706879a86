package sim

import "slices"

// purge does what the engine does without a plan: it drops files that are
// wholly dead, and rewrites those with values dead past the deadline.
func (t *table) purge() {
	if t.TTL == 0 && t.Deletes == 0 {
		return
	}
	overdue := t.now - t.PurgeWithin.Microseconds()
	sweep := t.firstDelete <= overdue
	if sweep {
		t.firstDelete = never
	}
	for _, f := range slices.Clone(t.files) {
		switch {
		case t.whollyDead(f):
			for _, v := range f.versions {
				v.forget()
			}
			t.replace([]*file{f}, nil)
		case !f.FirstExpiry.IsZero() && f.FirstExpiry.UnixMicro() <= overdue,
			sweep && slices.ContainsFunc(f.versions, func(v version) bool { return v.hidden() || t.droppable(v) }):
			t.rewrite(f)
		}
	}
}

func (t *table) whollyDead(f *file) bool {
	return !f.immortal && f.lastDeath+t.Grace.Microseconds() <= t.now &&
		!slices.ContainsFunc(f.versions, func(v version) bool { return !t.droppable(v) })
}

// hidden reports whether v is a value that has been deleted since.
func (v version) hidden() bool { return v.key != nil && v.hasValue() && v.stamp < v.key.deletedAt }

// rewrite puts in f's place a copy without its dead data.
func (t *table) rewrite(f *file) {
	kept := t.shed(slices.DeleteFunc(f.versions, func(v version) bool {
		hidden := v.hidden()
		if hidden {
			v.forget()
		}
		return hidden
	}))
	var outputs []*file
	if len(kept) > 0 {
		outputs = append(outputs, t.newFile(kept, f.SSTable))
	}
	t.replace([]*file{f}, outputs)
}
