package csvio

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cql"
	"github.com/ebbdb/ebb/schema"
)

// Validate refuses a text for null that would need quotes, since a quoted field is never null.
func (f Format) Validate() error {
	if strings.ContainsAny(f.Null, ",\"\r\n") || f.Null != strings.TrimSpace(f.Null) {
		return fmt.Errorf("--null %q cannot have commas, quotes, line ends or outer spaces", f.Null)
	}
	return nil
}

// Writer writes serialized values as CSV. It cannot use encoding/csv, which never quotes an empty
// string and so makes it null.
type Writer struct {
	// Escape, if not nil, is applied to each field.
	Escape func(string) string

	format  Format
	out     *bufio.Writer
	columns []cql.Column
	line    []byte
	scratch []byte
}

// NewWriter returns a writer that must be flushed.
func NewWriter(out io.Writer, format Format) *Writer {
	return &Writer{format: format, out: bufio.NewWriterSize(out, 64<<10)}
}

// WriteHeader writes the names of the columns that the following rows have.
func (w *Writer) WriteHeader(columns []cql.Column) error {
	w.columns = columns
	for _, c := range columns {
		w.field(w.format.guard(c.Name))
	}
	return w.endLine()
}

// WriteRow writes a value for each column, where nil is null.
func (w *Writer) WriteRow(row [][]byte) error {
	for i, value := range row {
		if value == nil {
			w.line = append(append(w.line, w.format.Null...), ',')
		} else {
			w.field(w.text(&w.columns[i].Type, value))
		}
	}
	return w.endLine()
}

// Flush writes what is buffered.
func (w *Writer) Flush() error { return w.out.Flush() }

func (w *Writer) text(t *schema.Type, value []byte) string {
	w.scratch = cql.AppendText(w.scratch[:0], t, value)
	switch text := string(w.scratch); {
	case isText(t.Kind):
		return w.format.guard(text)
	case text == "" || isTemporal(t.Kind) && isInteger(text):
		return fmt.Sprintf("0x%x", value) // of zero length, or beyond the calendar
	default:
		return text
	}
}

func (w *Writer) field(text string) {
	if w.Escape != nil {
		text = w.Escape(text)
	}
	if text == "" || text == w.format.Null || strings.ContainsAny(text, delimiters+"\"\r\n") || text != strings.TrimSpace(text) {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	w.line = append(append(w.line, text...), ',')
}

func (w *Writer) endLine() error {
	_, err := w.out.Write(append(w.line[:max(len(w.line)-1, 0)], '\n'))
	w.line = w.line[:0]
	return err
}

// Export writes a snapshot of a table, masked unless unmask is set, and flushes w.
// It counts the rows as it goes.
func Export(ctx context.Context, w *Writer, table *ebb.Table, unmask bool, rows *atomic.Int64) error {
	err := export(ctx, w, table, unmask, rows)
	if flushErr := w.Flush(); !errors.Is(err, flushErr) {
		err = errors.Join(err, flushErr)
	}
	return err
}

func export(ctx context.Context, w *Writer, table *ebb.Table, unmask bool, rows *atomic.Int64) error {
	columns := table.Definition().Columns
	header := make([]cql.Column, len(columns))
	handles := make([]ebb.RawColumn, len(columns))
	for i, c := range columns {
		header[i] = cql.Column{Name: c.Name, Type: c.Type}
		handles[i] = ebb.Raw(c.Name, c.Type)
		if c.Mask != nil && !unmask {
			header[i].Type = c.Mask.Func.Result(c.Type)
		}
	}
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	values := make([][]byte, len(columns))
	for row, err := range table.Scan().Rows(ctx) {
		for i := 0; i < len(columns) && err == nil; i++ {
			c := &columns[i]
			values[i] = handles[i].Bytes(row)
			if c.Mask != nil && !unmask {
				values[i], err = c.Mask.Apply(&c.Type, values[i])
			}
		}
		if err == nil {
			err = w.WriteRow(values)
		}
		if err != nil {
			return err
		}
		rows.Add(1)
	}
	return nil
}
