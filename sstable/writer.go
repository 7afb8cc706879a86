package sstable

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"

	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/internal/base/part"
	"github.com/ebbdb/ebb/internal/data/bytemap"
	"github.com/ebbdb/ebb/internal/data/row"
	store "github.com/ebbdb/ebb/internal/store/sstable"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

const (
	minBloomChance = 0.0001
	// plainChunkKB is less than the engine's default, since a Reader often has no cache, and each
	// Get then decompresses a chunk.
	plainChunkKB = 16
	plainName    = "plain"
)

// Writer writes a plain file. Call Add for each entry and then Finish, and defer Close.
// It keeps 8 bytes of memory for each key, from which it makes the bloom filter.
type Writer struct {
	fs      vfs.FS
	store   *store.Store
	file    *store.Writer // nil once it is finished or closed
	row     row.Row       // the last one added, whose Key is nil before the first
	cell    [1]row.Cell
	hasTemp bool // the temporary file may exist
}

// Create starts a plain file in a directory that exists. [Writer.Finish] will replace any file
// that is already at path.
func Create(path string, opts *Options) (*Writer, error) {
	if opts == nil {
		opts = &Options{}
	}
	table := plainTable(opts)
	chance := cmp.Or(opts.BloomChance, table.Options.BloomFPChance)
	if !(minBloomChance <= chance && chance <= 1) {
		return nil, part.Invalid("BloomChance must be from %v to 1, not %v", minBloomChance, chance)
	}
	files, fsys, err := opts.newStore(path)
	if err != nil {
		return nil, err
	}
	file, err := files.NewWriter(store.WriterOptions{ID: fileID, Table: table, BloomChance: chance})
	if errors.Is(err, compression.ErrUnknownCodec) {
		return nil, part.Invalid("%w", err)
	} else if err != nil {
		return nil, err
	}
	w := &Writer{fs: fsys, store: files, file: file, hasTemp: true}
	// The engine creates the file only when its buffer is full, but a bad path should fail now.
	temp, err := fsys.Create(files.TempPath(fileID))
	if err != nil {
		file.Abandon()
		return nil, err
	}
	if err := temp.Close(); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	file.StartPartition(bytemap.Partition)
	return w, nil
}

// plainTable returns the definition that a plain file stores. It carries the codec, and its id of
// 0, which no table has, marks the file as plain.
func plainTable(opts *Options) *schema.Table {
	blob := schema.Type{Kind: schema.Blob}
	table := &schema.Table{
		Name: plainName,
		Columns: []schema.Column{
			{ID: bytemap.ValueColumn + 1, Name: "partition", Type: blob, Role: schema.PartitionKey},
			{ID: bytemap.ValueColumn, Name: "value", Type: blob, Role: schema.Regular},
		},
		LastColumnID: bytemap.ValueColumn + 1,
		Options:      schema.DefaultOptions(),
	}
	settings := &table.Options.Compression
	settings.Class = cmp.Or(opts.Codec, settings.Class)
	settings.Options = maps.Clone(opts.CodecOptions)
	settings.ChunkKB = plainChunkKB
	return table
}

func isPlainTable(t *schema.Table) bool { return t != nil && t.ID == 0 && t.Name == plainName }

func (w *Writer) usable() error {
	if w == nil || w.store == nil {
		return part.Invalid("the Writer did not come from Create")
	}
	if w.file == nil {
		return ErrClosed
	}
	return w.file.Err()
}

// Add adds an entry, whose key must be greater than the last one's. It uses only Key, Value,
// Timestamp and Deleted, and refuses an entry with any other field set.
//
// After [ErrInvalid] the Writer can go on. Any other error is final, and may be about an earlier
// entry, since entries are buffered.
func (w *Writer) Add(e Entry) error {
	if err := w.usable(); err != nil {
		return err
	}
	if err := w.check(&e); err != nil {
		return err
	}
	base := row.Base{Timestamp: e.Timestamp}
	w.row = row.Row{Key: bytemap.AppendClustering(w.row.Key[:0], e.Key)}
	if e.Deleted {
		w.row.Deletion = base.Tombstone()
	} else {
		w.cell[0] = row.Cell{Stamp: base.Live(), Column: bytemap.ValueColumn, Value: e.Value}
		w.row.Cells = w.cell[:]
	}
	w.file.AddRow(&w.row)
	w.file.AddToFilter(schema.Token(e.Key))
	return w.file.Err()
}

func (w *Writer) check(e *Entry) error {
	last := bytemap.Key(w.row.Key)
	switch {
	case !e.isPlain():
		return part.Invalid("an entry to be written has only Key, Value, Timestamp and Deleted")
	case e.Deleted && len(e.Value) > 0:
		return part.Invalid("a deletion has no value")
	case w.row.Key != nil && bytes.Compare(e.Key, last) <= 0:
		return part.Invalid("keys must be added in ascending order, once each, but %.64q follows %.64q", e.Key, last)
	}
	return bytemap.Check(e.Key, e.Value)
}

// Finish completes the file, which may have no entries, and makes it durable under its name.
// After an error that name holds either the whole file or what it held before.
func (w *Writer) Finish() error {
	if err := w.usable(); err != nil {
		return errors.Join(err, w.Close())
	}
	if w.row.Key == nil {
		w.file.AddHead(&row.Row{}) // The format has no partition without a row or a head.
	}
	_, _, err := w.file.Finish()
	w.file = nil
	if err != nil {
		return errors.Join(err, w.Close())
	}
	w.hasTemp = false
	return w.store.Sync()
}

// Close discards the file unless it was finished. After Finish or Close it does nothing.
func (w *Writer) Close() error {
	if w == nil || !w.hasTemp {
		return nil
	}
	if w.file != nil {
		w.file.Abandon()
	}
	w.file = nil
	w.hasTemp = false
	if err := w.fs.Remove(w.store.TempPath(fileID)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
