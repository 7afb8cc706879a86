package csvio

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ebbdb/ebb"
)

// maxRecordSize has room for the largest batch in hexadecimal. It keeps a quote that is never
// closed from drawing the whole file into memory.
const maxRecordSize = 2*ebb.MaxBatchSize + 1<<20

var errRecordSize = fmt.Errorf("the row is longer than %d MiB: is a closing quote missing?", maxRecordSize>>20)

// records reads CSV with encoding/csv, and keeps the source of the current record for what that
// leaves out: whether a field was quoted, and the carriage returns within it.
type records struct {
	fields []string
	line   int // on which the record starts

	csv    *csv.Reader
	tape   tape
	source []byte
	offset int64 // of the end of source
	above  int   // lines of the file before those that csv reads
	next   int   // the line after the record
	crlf   bool  // the header ends in CRLF
}

// A tape keeps what is read through it until it is taken.
type tape struct {
	in io.Reader
	bytes.Buffer
}

func (t *tape) Read(p []byte) (int, error) {
	if t.Len() > maxRecordSize {
		return 0, errRecordSize
	}
	n, err := t.in.Read(p)
	t.Write(p[:n])
	return n, err
}

// newRecords returns the records after the header, with which in starts.
func newRecords(in io.Reader, h *header) (*records, error) {
	r := &records{tape: tape{in: in}, above: h.line - 1, next: h.line}
	r.csv = h.reader(&r.tape)
	r.csv.ReuseRecord = true
	err := r.read()
	r.crlf = bytes.HasSuffix(r.source, []byte("\r\n"))
	return r, err
}

// read moves to the next record that is not blank, or returns io.EOF.
func (r *records) read() error {
	for {
		var err error
		if r.fields, err = r.csv.Read(); err != nil {
			return r.explain(err)
		}
		end := r.csv.InputOffset()
		r.source = bytes.TrimLeft(r.tape.Next(int(end-r.offset)), "\r\n")
		r.offset = end
		r.line = r.lineOf(0)
		r.next = r.line + bytes.Count(r.source, []byte("\n"))
		if slices.ContainsFunc(r.fields, isFilled) || bytes.Contains(r.source, []byte(`"`)) {
			return nil
		}
	}
}

func isFilled(field string) bool { return strings.TrimSpace(field) != "" }

func (r *records) explain(err error) error {
	r.line = r.next
	syntax, ok := errors.AsType[*csv.ParseError](err)
	switch {
	case errors.Is(err, io.EOF):
		return err
	case !ok:
		return fmt.Errorf("line %d: %w", r.line, err)
	}
	r.line = r.above + syntax.StartLine
	if errors.Is(err, csv.ErrBareQuote) {
		return fmt.Errorf(`line %d, column %d: a field with a quote in it must be in quotes, with that quote doubled, as in "5"" disk"`,
			r.above+syntax.Line, len(r.fields)+1)
	}
	return fmt.Errorf("line %d, column %d: the quote that opens this field is not closed, or a quote within it is not doubled",
		r.line, len(r.fields)+1)
}

func (r *records) lineOf(field int) int {
	line, _ := r.csv.FieldPos(field)
	return r.above + line
}

// sourceFrom returns the source from the start of a field.
func (r *records) sourceFrom(field int) []byte {
	line, column := r.csv.FieldPos(field)
	source := r.source
	for range r.above + line - r.line {
		_, source, _ = bytes.Cut(source, []byte("\n"))
	}
	return source[min(column-1, len(source)):]
}

func (r *records) quoted(field int) bool { return bytes.HasPrefix(r.sourceFrom(field), []byte(`"`)) }

// text returns a field. Where rows end in CRLF, one within a field is a line end like them and reads
// as LF. Elsewhere it is data.
func (r *records) text(field int) string {
	text, crlf := r.fields[field], []byte("\r\n")
	if !strings.Contains(text, "\n") || r.crlf || !bytes.Contains(r.source, crlf) {
		return text
	}
	lines := strings.Split(text, "\n")
	source := r.sourceFrom(field)
	for i := range len(lines) - 1 {
		var line []byte
		if line, source, _ = bytes.Cut(source, crlf[1:]); bytes.HasSuffix(line, crlf[:1]) {
			lines[i] += "\r"
		}
	}
	return strings.Join(lines, "\n")
}
