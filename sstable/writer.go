package sstable

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ebbdb/ebb/compression"
	"github.com/ebbdb/ebb/internal/row"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

const (
	writeSize = 256 << 10
	// syncSize spreads the cost of a large file's sync, which would otherwise hold up the log's.
	syncSize = 16 << 20
)

// WriterOptions says how to write a file.
type WriterOptions struct {
	ID          uint64
	Table       *schema.Table // supplies the compression, and is stored to make the file readable alone
	BloomChance float64
	Now         int64
}

// Writer writes one file. Its first failure sticks, and Finish returns it.
type Writer struct {
	*buffers
	store *Store
	opts  WriterOptions
	codec compression.Codec
	err   error

	partition row.Key
	unstarted bool // the chunk has no row of partition yet
	chunkSize int
	tally     tally
	single    row.BlockRow

	chunks    int
	last      indexEntry // of the last chunk
	page, top []byte

	written, synced int64
}

// buffers is the memory of a Writer, which the next one reuses.
type buffers struct {
	chunk      chunkBuilder
	tokens     []int64
	plain, out []byte
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

// NewWriter starts a file. It has a temporary name until Finish.
func (s *Store) NewWriter(opts WriterOptions) (*Writer, error) {
	settings := opts.Table.Options.Compression
	codec, err := s.codec(settings.Class, settings.Options)
	if err != nil {
		return nil, err
	}
	w := &Writer{store: s, opts: opts, codec: codec, chunkSize: settings.ChunkKB << 10, tally: newTally()}
	if w.chunkSize == 0 {
		w.chunkSize = schema.DefaultOptions().Compression.ChunkKB << 10
	}
	w.buffers = spareBuffers.Get().(*buffers)
	w.tokens, w.out = w.tokens[:0], w.out[:0]
	w.chunk.now, w.chunk.verbatim = opts.Now, codec == nil
	w.chunk.reset(0)
	return w, nil
}

// StartPartition begins a partition, which must follow the last and get a head or a row.
func (w *Writer) StartPartition(key row.Key) {
	w.partition, w.unstarted = row.Key{Token: key.Token, Bytes: append(w.partition.Bytes[:0], key.Bytes...)}, true
	if len(w.tokens) == cap(w.tokens) {
		w.tokens = slices.Grow(w.tokens, len(w.tokens)) // append's gentler growth makes five times the garbage
	}
	w.tokens = append(w.tokens, key.Token)
	w.tally.partition(key)
}

// AddHead adds the partition's head, before its rows.
func (w *Writer) AddHead(head *row.Row) {
	w.tally.head(head)
	w.makeRoom()
	w.chunk.add(head, shapeHead)
}

// AddRow adds the partition's next row.
func (w *Writer) AddRow(r *row.Row) {
	w.tally.row(r)
	w.makeRoom()
	w.chunk.add(r, 0)
}

// makeRoom readies a chunk for the next row.
func (w *Writer) makeRoom() {
	if w.chunk.size >= w.chunkSize || w.chunk.rows() == maxChunkRows {
		w.cutChunk(!w.unstarted)
		w.unstarted = true
	}
	if w.unstarted {
		w.chunk.startPartition(w.partition.Bytes)
		w.unstarted = false
	}
}

// Size returns the bytes written so far, which lag by up to a chunk.
func (w *Writer) Size() int64 { return w.written + int64(len(w.out)) }

// Err returns the writer's failure, if any.
func (w *Writer) Err() error { return w.err }

func (w *Writer) cutChunk(midPartition bool) {
	var nextFlags byte
	if midPartition {
		w.chunk.flags, nextFlags = w.chunk.flags|continuesInNext, continuesPrevious
	}
	w.tally.PlainBytes += int64(w.chunk.size)
	w.plain = w.chunk.finish(w.plain[:0])
	w.last = indexEntry{
		extent:     w.addBlock(w.plain, w.codec),
		partition:  append(w.last.partition[:0], w.chunk.keys.last()...),
		clustering: append(w.last.clustering[:0], w.chunk.clustering.last()...),
	}
	w.page = appendIndexEntry(w.page, w.last)
	if w.chunks++; w.chunks%pageEntries == 0 {
		w.cutPage()
	}
	w.chunk.reset(nextFlags)
}

func (w *Writer) cutPage() {
	w.last.extent = w.addBlock(w.page, nil)
	w.top, w.page = appendIndexEntry(w.top, w.last), w.page[:0]
}

// addBlock writes data, compressed if there is a codec and that is worth it.
func (w *Writer) addBlock(data []byte, codec compression.Codec) extent {
	e, start := extent{Offset: w.Size(), Length: len(data)}, len(w.out)
	if len(data) > maxBlockSize {
		w.fail(fmt.Errorf("a row of about %d bytes is too large to store", len(data)))
	}
	if codec != nil {
		if out, err := codec.Compress(w.out, data); err != nil {
			w.fail(fmt.Errorf("compress with %s: %w", w.opts.Table.Options.Compression.Class, err))
		} else if w.worthwhile(len(out)-start, len(data)) {
			w.out = out
		}
	}
	if len(w.out) == start {
		w.out = append(w.out, data...)
	}
	e.Size = len(w.out) - start
	if w.out = appendChecksum(w.out, start); len(w.out) >= writeSize {
		w.drain(w.Size()-w.synced >= syncSize)
	}
	return e
}

// worthwhile reports whether a block shrank enough to pay for decompressing it at every read.
func (w *Writer) worthwhile(size, length int) bool {
	ratio := max(w.opts.Table.Options.Compression.MinRatio, 17.0/16)
	return float64(size)*ratio <= float64(length) && length/maxExpansion <= size
}

func (w *Writer) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// drain writes out the buffer. The file is open only meanwhile, so that a merge with many outputs
// cannot use up the budget of open files and then wait for itself.
func (w *Writer) drain(sync bool) {
	if w.err == nil {
		w.fail(w.store.handles.write(w.store.tempPath(w.opts.ID), w.written == 0, func(f vfs.File) error {
			if _, err := f.WriteAt(w.out, w.written); err != nil || !sync {
				return err
			}
			return f.Sync()
		}))
	}
	w.written, w.out = w.Size(), w.out[:0]
	if sync {
		w.synced = w.written
	}
}

// Finish completes a file that has a partition, syncs it and gives it its name.
// The caller syncs the directory, and makes no further call.
func (w *Writer) Finish() (stats Stats, size int64, err error) {
	w.cutChunk(false)
	if len(w.page) > 0 {
		w.cutPage()
	}
	settings := w.opts.Table.Options.Compression
	props := properties{
		ID: w.opts.ID, Stats: w.tally.Stats, Codec: settings.Class, CodecOptions: settings.Options,
		MinKey: w.tally.minKey, MaxKey: w.tally.maxKey, Chunks: w.chunks, Index: w.addBlock(w.top, nil),
	}
	if filter := buildFilter(w.tokens, w.opts.BloomChance); filter != nil {
		w.plain = appendFilter(w.plain[:0], filter)
		props.Filter = w.addBlock(w.plain, nil)
		props.FilterBits, props.FilterHashes = filter.Cap(), filter.K()
	}
	table, tableErr := json.Marshal(w.opts.Table)
	props.Table = w.addBlock(table, nil)
	encoded, propsErr := json.Marshal(props)
	w.fail(errors.Join(tableErr, propsErr))
	last := w.addBlock(encoded, nil)
	w.out = appendFooter(w.out, last)
	if w.drain(true); w.err == nil {
		w.fail(w.store.fs.Rename(w.store.tempPath(w.opts.ID), w.store.Path(w.opts.ID)))
	}
	spareBuffers.Put(w.buffers)
	w.buffers = nil
	return props.Stats, w.written, w.err
}
