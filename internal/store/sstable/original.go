package sstable

import (
	"bytes"
	"maps"

	"github.com/ebbdb/ebb/internal/base/shortcut"
	"github.com/ebbdb/ebb/internal/data/row"
)

// original is the chunk that a large row had to itself in an input of a merge. Mostly the row comes
// through unchanged, and then its new chunk has the same bytes and need not be compressed again.
type original struct {
	plain, stored []byte
	chunk         *chunk // which holds plain; nil if there is no original
}

// mayCopy reports whether the writer may take stored bytes from its inputs. A program's own codec
// sees every chunk, since it may have changed in ways that its options do not show, such as its key.
func (w *Writer) mayCopy() bool {
	return !w.store.off.Has(shortcut.CopyLarge) && !w.store.isOwnCodec(w.opts.Table.Options.Compression.Class)
}

// findOriginal looks among the inputs for the chunk of the large row that is about to be added.
func (w *Writer) findOriginal(key []byte) {
	settings := &w.opts.Table.Options.Compression
	for _, it := range w.opts.Inputs {
		if !it.isAtLoneRow(w.partition.Bytes, key) {
			continue
		}
		if props := &it.file.props; props.Codec == settings.Class && maps.Equal(props.CodecOptions, settings.Options) {
			w.chunk.original.take(it)
			return
		}
	}
}

// isAtLoneRow reports whether the iterator's chunk has the given row and no other.
func (it *Iterator) isAtLoneRow(partition, key []byte) bool {
	if !it.holds(it.number) || it.chunk.rows != 1 {
		return false
	}
	var buf row.Unpacked
	return bytes.Equal(it.partition.Bytes, partition) && bytes.Equal(it.chunk.clustering.at(0, &buf), key)
}

// take makes o the iterator's chunk, if that is compressed and its stored bytes are still at hand.
func (o *original) take(it *Iterator) {
	at := it.chunk.at
	stored := it.window.held(at)
	if stored == nil || at.Size == at.Length || !checksumHolds(stored) {
		return
	}
	it.chunk.refs.Add(1)
	o.chunk, o.plain = it.chunk, it.chunk.buf[:at.Length]
	o.stored = append(o.stored[:0], stored[:at.Size]...)
}

// storedAs returns the compressed form of plain if that is the original, and otherwise nil.
// It lets go of the original's chunk.
func (o *original) storedAs(plain []byte) []byte {
	if o.chunk == nil {
		return nil
	}
	same := bytes.Equal(o.plain, plain)
	o.chunk.release()
	o.chunk, o.plain = nil, nil
	if !same {
		return nil
	}
	return o.stored
}
