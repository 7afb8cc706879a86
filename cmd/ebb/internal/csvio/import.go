package csvio

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/ebbdb/ebb"
)

// Options say how to import a file.
type Options struct {
	Format
	Spelling
	// TTL, if not nil, replaces the table's default.
	TTL *time.Duration
	// Set gives columns that the file lacks one value for all rows.
	Set map[string]string
	// SkipUnknown leaves out the file's columns that the table lacks.
	SkipUnknown bool
	// Trim removes the spaces around text, as is done for every other type.
	Trim bool
}

// Written says how far an import has got: it wrote the rows that start on lines up to Line, and no others.
type Written struct {
	Rows, Line atomic.Int64
	// PaddedLine, once the import has ended, is the first on which unquoted text had outer spaces, or 0.
	PaddedLine int
}

// ErrUnsure marks an import after which the disk may hold more or fewer rows than [Written] says.
var ErrUnsure = errors.New("the database failed to write")

// Import writes the rows of a CSV file to a table, in order, so that of two with one key the later
// wins. If it fails or is cancelled, the rows before that point are written and durable all the same.
func Import(ctx context.Context, db *ebb.DB, table *ebb.Table, in io.Reader, o Options, written *Written) error {
	if o.TTL != nil && table.Definition().IsCounter() {
		return errors.New("counters cannot have a TTL")
	}
	rows, err := newRows(in, table.Definition(), o)
	if err != nil {
		return err
	}
	load := newLoader(db, table, rows.columns, o.TTL, written)
	// Only the loop looks at ctx, so that cancelling never leaves a commit in doubt.
	steady := context.WithoutCancel(ctx)
	for err == nil {
		if err = context.Cause(ctx); err == nil {
			err = rows.read()
		}
		if err == nil {
			err = load.add(steady, rows.values, rows.line)
		}
	}
	written.PaddedLine = rows.padded
	if errors.Is(err, ErrUnsure) {
		return err
	} else if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, load.finish(steady))
}
