package csvio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ebbdb/ebb/schema"
)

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
	padded  int // the first line on which text kept outer spaces that no quotes asked for
}

func newRows(in io.Reader, table *schema.Table, o Options) (*rows, error) {
	r := &rows{options: o, parser: parser{Spelling: o.Spelling}, buffer: []byte{}}
	if err := r.give(table); err != nil {
		return nil, err
	}
	sample, text, err := sampleOf(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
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
	r.records, err = newRecords(io.MultiReader(bytes.NewReader(sample[r.header.offset:]), text), r.header)
	return r, err
}

// sampleOf splits the start, where the header is, from the rest of a file.
func sampleOf(in io.Reader) (sample []byte, rest io.Reader, err error) {
	if sample, err = io.ReadAll(io.LimitReader(in, sampleSize)); bytes.Contains(sample, []byte("\n")) {
		return sample, in, err
	}
	return bytes.ReplaceAll(sample, []byte("\r"), []byte("\n")), macLines{in}, err
}

// macLines reads lines that end in CR alone, as spreadsheets on a Mac can save them.
type macLines struct{ io.Reader }

func (m macLines) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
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
		r.columns = append(r.columns, c)
		r.values = append(r.values, value)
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
	r.values = r.values[:r.given]
	r.buffer = r.buffer[:0]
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

func (r *rows) trimmed(text string, t *schema.Type) string {
	if isText(t.Kind) && !r.options.Trim {
		return text
	}
	return strings.TrimSpace(text)
}

// isNull reports whether a field is null. Quotes rule that out only for text, since many programs quote every field.
func (r *rows) isNull(field int, t *schema.Type) bool {
	text := r.trimmed(r.fields[field], t)
	if isText(t.Kind) {
		return text == r.options.Null && !r.quoted(field)
	}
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
	text := r.trimmed(r.text(field), t)
	if isText(t.Kind) {
		if r.padded == 0 && text != strings.TrimSpace(text) && !r.quoted(field) {
			r.padded = r.lineOf(field)
		}
		text = r.options.unguard(text)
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
