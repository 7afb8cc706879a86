package csvio

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/schema"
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
}

// Written says how far an import has got: it wrote the rows that start on lines up to Line, and no others.
type Written struct {
	Rows, Line atomic.Int64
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
	if errors.Is(err, ErrUnsure) {
		return err
	} else if errors.Is(err, io.EOF) {
		err = nil
	}
	return errors.Join(err, load.finish(steady))
}

// rows reads a file as serialized values.
type rows struct {
	*records
	columns []*schema.Column // those that are given, and then the file's
	values  [][]byte         // for each column; valid until the next read

	header  *header
	options Options
	parser  parser
	given   int
	buffer  []byte
}

func newRows(in io.Reader, table *schema.Table, o Options) (*rows, error) {
	r := &rows{options: o, parser: parser{Spelling: o.Spelling}, buffer: []byte{}}
	if err := r.give(table); err != nil {
		return nil, err
	}
	text := bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), sampleSize)
	sample, err := text.Peek(sampleSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !bytes.Contains(sample, []byte("\n")) && bytes.Contains(bytes.TrimSpace(sample), []byte("\r")) {
		return nil, errors.New("the lines end in a carriage return alone: save the file with LF or CRLF")
	}
	if r.header, err = findHeader(sample, table, r.columns); err != nil {
		return nil, err
	}
	if err := r.header.check(table, r.columns, o.SkipUnknown); err != nil {
		return nil, err
	}
	r.parser = newParser(o.Spelling, r.header.dialect, sample)
	for _, c := range r.header.columns {
		if c != nil {
			r.columns = append(r.columns, c)
		}
	}
	if _, err := text.Discard(r.header.offset); err != nil {
		return nil, err
	}
	r.records, err = newRecords(text, r.header)
	return r, err
}

// give starts every row with the values of Options.Set.
func (r *rows) give(table *schema.Table) error {
	matcher := newMatcher(table)
	for _, name := range slices.Sorted(maps.Keys(r.options.Set)) {
		c := matcher.column(name)
		if c == nil {
			return fmt.Errorf("--set: %s has no column %q (it has %s)", table, name, columnNames(table))
		}
		value, err := r.parser.parse([]byte{}, &c.Type, r.options.Set[name])
		if err != nil {
			return fmt.Errorf("--set %s: %w", name, err)
		}
		r.columns, r.values = append(r.columns, c), append(r.values, value)
	}
	r.given = len(r.values)
	return nil
}

// read moves to the next row, or returns io.EOF.
func (r *rows) read() error {
	if err := r.records.read(); err != nil {
		return err
	}
	if err := r.checkWidth(); err != nil {
		return err
	}
	r.values, r.buffer = r.values[:r.given], r.buffer[:0]
	for i, c := range r.header.columns {
		if c == nil {
			continue
		}
		value, err := r.value(i, &c.Type)
		if err == nil && value == nil && c.Role.IsKey() && (c.Role == schema.PartitionKey || !r.onlyStatics()) {
			err = errors.New("it is part of the primary key, and needs a value")
		}
		if err != nil {
			return fmt.Errorf("line %d, column %d (%s): %w", r.lineOf(i), i+1, c.Name, err)
		}
		r.values = append(r.values, value)
	}
	return nil
}

// checkWidth refuses a row that lacks a column of the table, or has a value under no name.
func (r *rows) checkWidth() error {
	h := r.header
	for i := range max(len(r.fields), len(h.columns)) {
		switch {
		case i >= len(r.fields) && h.columns[i] != nil:
			return fmt.Errorf("line %d, column %d (%s): the row ends after %d of the header's %d fields",
				r.line, i+1, h.columns[i].Name, len(r.fields), len(h.columns))
		case i >= len(r.fields):
		case i >= len(h.columns) && isFilled(r.fields[i]):
			return fmt.Errorf("line %d, column %d: the row has %d fields and the header %d: a value with %q in it needs quotes",
				r.lineOf(i), i+1, len(r.fields), len(h.columns), h.delimiter)
		case i < len(h.columns) && h.columns[i] == nil && !r.options.SkipUnknown && isFilled(r.fields[i]):
			return fmt.Errorf("line %d, column %d: the header has no name for %.60q: give it one, or leave it out with --skip-unknown",
				r.lineOf(i), i+1, r.fields[i])
		}
	}
	return nil
}

// isNull goes by quotes only for text, since many programs quote every field.
func (r *rows) isNull(field int, t *schema.Type) bool {
	text := r.fields[field]
	if isText(t.Kind) {
		return text == r.options.Null && !r.quoted(field)
	}
	text = strings.TrimSpace(text)
	if text == r.options.Null && r.quoted(field) {
		// An export quotes the value that is spelled like its null.
		_, err := r.parser.parse(nil, t, text)
		return text == "" || err != nil
	}
	return text == "" || text == r.options.Null
}

func (r *rows) value(field int, t *schema.Type) ([]byte, error) {
	if r.isNull(field, t) {
		return nil, nil
	}
	text := r.text(field)
	if isText(t.Kind) {
		text = r.options.unguard(text)
	} else {
		text = strings.TrimSpace(text)
	}
	buffer, err := r.parser.parse(r.buffer, t, text)
	if err != nil {
		return nil, plain(err)
	}
	value := buffer[len(r.buffer):]
	r.buffer = buffer
	return value, nil
}

// onlyStatics reports whether the row is a partition that has static values and no rows.
func (r *rows) onlyStatics() (static bool) {
	for i, c := range r.header.columns {
		if c == nil || c.Role == schema.PartitionKey || r.isNull(i, &c.Type) {
			continue
		}
		if static = c.Role == schema.Static; !static {
			break
		}
	}
	return static
}
