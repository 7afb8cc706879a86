package inspect

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/ebbdb/ebb/internal/base/fault"
	"github.com/ebbdb/ebb/internal/data/batch"
	"github.com/ebbdb/ebb/internal/data/row"
	"github.com/ebbdb/ebb/internal/state/manifest"
	"github.com/ebbdb/ebb/internal/store/commitlog"
	"github.com/ebbdb/ebb/internal/store/sstable"
	"github.com/ebbdb/ebb/schema"
	"github.com/ebbdb/ebb/vfs"
)

// Dump writes an SSTable or a segment of the commit log as one JSON object, with a line for each
// row or record. It goes on past damage, which it both notes in place and returns.
func Dump(ctx context.Context, w io.Writer, fsys vfs.FS, path string) error {
	dump := map[string]func(*dumper, context.Context) error{".sst": (*dumper).sstable, ".log": (*dumper).segment}[filepath.Ext(path)]
	if dump == nil {
		return fmt.Errorf("%w: %s is neither an SSTable (.sst) nor a segment of the commit log (.log)", fault.ErrInvalid, path)
	}
	f, err := fsys.Open(path)
	if err != nil {
		return err
	}
	_ = f.Close() // it was not written
	d := &dumper{fs: fsys, path: path, out: bufio.NewWriter(w)}
	if err = dump(d, ctx); d.started {
		_, _ = d.out.WriteString("\n]}\n") // Flush reports a failure
	}
	return errors.Join(append(d.damage, cmp.Or(err, d.out.Flush()))...)
}

type dumper struct {
	fs   vfs.FS
	path string

	out       *bufio.Writer
	started   bool
	separator string
	damage    []error
}

// start writes the fields of header, and opens a list.
func (d *dumper) start(header any, list string) error {
	fields, err := json.Marshal(header)
	if err == nil {
		d.started, d.separator = true, "\n"
		_, err = fmt.Fprintf(d.out, "%s,%q:[", fields[:len(fields)-1], list)
	}
	return err
}

func (d *dumper) item(item any) error {
	line, err := json.Marshal(item)
	if err == nil {
		_, err = fmt.Fprintf(d.out, "%s%s", d.separator, line)
		d.separator = ",\n"
	}
	return err
}

func (d *dumper) lose(what string, cause error) error {
	d.damage = append(d.damage, cause)
	return d.item(map[string]string{"lost": what, "error": cause.Error()})
}

func (d *dumper) sstable(ctx context.Context) error {
	file, err := sstable.NewStore(d.fs, "", sstable.StoreOptions{}).OpenRemains(ctx, d.path, nil)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := d.start(map[string]any{"file": d.path, "table": file.Table, "stats": file.Stats}, "rows"); err != nil {
		return err
	}
	r := renderer{file.Table}
	err = file.Walk(ctx,
		func(e sstable.Entry) error { return d.item(r.entry(e)) },
		func(g sstable.Gap) error { return d.lose(r.gap(g), g.Cause) })
	if len(d.damage) == 0 {
		return cmp.Or(err, file.Damage)
	}
	return err
}

type recordJSON struct {
	End       string         `json:"end"`
	Timestamp int64          `json:"timestamp"`
	WrittenAt int64          `json:"written_at"`
	Writes    []mutationJSON `json:"writes"`
}

type mutationJSON struct {
	Table any `json:"table"` // its name, or else its id
	entryJSON
	Until *placeJSON `json:"until,omitempty"`
}

// segment takes the definitions of tables from the database that the segment lies in, if any.
func (d *dumper) segment(ctx context.Context) error {
	tables := tablesOf(manifest.RescueSchema(d.fs, filepath.Join(filepath.Dir(d.path), "..")))
	if err := d.start(map[string]any{"file": d.path}, "records"); err != nil {
		return err
	}
	var b batch.Batch
	// The output remembers its failure.
	skip := commitlog.ReplayOptions{SkipDamage: func(loss error) { _ = d.lose("records", loss) }}
	return commitlog.ReadSegment(d.fs, d.path, skip, func(end commitlog.Position, record []byte) error {
		if err := b.Load(record); err != nil {
			return d.lose("a record", malformedRecord(d.path, end, err))
		}
		out := recordJSON{End: end.String(), Timestamp: b.Base().Timestamp, WrittenAt: b.Base().Now}
		var m batch.Mutation
		for r := b.Reader(); r.Next(&m); {
			out.Writes = append(out.Writes, renderer{tables[m.Table]}.mutation(&m))
		}
		return cmp.Or(ctx.Err(), d.item(out))
	})
}

func malformedRecord(path string, end commitlog.Position, err error) error {
	return fault.Corrupt(path, int64(uint32(end)), fmt.Sprintf("the record that ends at %v: %v", end, err))
}

func (r renderer) mutation(m *batch.Mutation) mutationJSON {
	out, written := mutationJSON{Table: m.Table}, row.Row{Key: m.Clustering}
	if r.table != nil {
		out.Table = r.table.String()
	}
	if m.Kind == batch.Range {
		written.After, out.Until = m.Base.Tombstone(), new(r.place(m.Partition.Bytes, m.Body))
	} else {
		written.Decode(m.Body, m.Base)
	}
	out.entryJSON = r.entry(sstable.Entry{Partition: m.Partition, Row: &written, IsHead: m.Kind == batch.Head})
	return out
}

func tablesOf(s *schema.Schema) map[uint32]*schema.Table {
	tables := map[uint32]*schema.Table{}
	for _, keyspace := range s.Keyspaces {
		for _, t := range keyspace.Tables {
			tables[t.ID] = t
		}
	}
	return tables
}
