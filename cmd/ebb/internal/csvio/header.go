package csvio

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/ebbdb/ebb/schema"
)

// The header must lie within the first sampleSize bytes and headerLines lines.
const (
	sampleSize  = 1 << 20
	headerLines = 100
)

// A dialect is how a file separates its fields.
type dialect struct {
	delimiter rune
	spaced    bool // a space follows each delimiter
}

func (d dialect) reader(in io.Reader) *csv.Reader {
	r := csv.NewReader(in)
	r.Comma = d.delimiter
	r.TrimLeadingSpace = d.spaced
	r.FieldsPerRecord = -1
	return r
}

// A header is a row that names columns.
type header struct {
	dialect
	line, offset int
	names        []string
	columns      []*schema.Column // for each name; nil if the table has none
	known        int              // how many are not nil
	missing      []string         // the key columns that it lacks
}

// findHeader returns the first row of the sample that names every key column that is not given.
func findHeader(sample []byte, table *schema.Table, given []*schema.Column) (*header, error) {
	matcher, best := newMatcher(table), &header{}
	offset, number := 0, 0
	for line := range bytes.Lines(sample) {
		number++
		if number > headerLines {
			break
		}
		var found *header
		for _, delimiter := range delimiters {
			h := &header{dialect: dialectOf(line, delimiter), line: number, offset: offset}
			h.read(sample[offset:], matcher)
			h.missing = missingKeys(table, slices.Concat(given, h.columns))
			if h.known > 0 && len(h.missing) == 0 && (found == nil || h.known > found.known) {
				found = h
			} else if h.known > best.known {
				best = h
			}
		}
		if found != nil {
			return found, nil
		}
		offset += len(line)
	}
	switch {
	case len(bytes.TrimSpace(sample)) == 0:
		return nil, errors.New("the file is empty, and needs at least a header")
	case best.known == 0:
		return nil, fmt.Errorf("there is no header: none of the first %d lines names a column of %s (%s) between commas, semicolons, tabs or bars",
			headerLines, table, columnNames(table))
	}
	return nil, fmt.Errorf("line %d: the header lacks %s, of the key of %s: add or rename a column, or give every row one value with --set %s=VALUE",
		best.line, strings.Join(best.missing, " and "), table, best.missing[0])
}

func dialectOf(line []byte, delimiter rune) dialect {
	all := bytes.Count(line, []byte{byte(delimiter)})
	spaced := bytes.Count(line, []byte{byte(delimiter), ' '})
	return dialect{delimiter: delimiter, spaced: all > 0 && spaced == all && delimiter != '\t'}
}

func (h *header) read(sample []byte, m matcher) {
	names, err := h.reader(bytes.NewReader(sample)).Read()
	if err != nil || sample[0] == '\n' || sample[0] == '\r' {
		return
	}
	h.names = names
	for _, name := range names {
		c := m.column(name)
		h.columns = append(h.columns, c)
		if c != nil {
			h.known++
		}
	}
}

func missingKeys(table *schema.Table, present []*schema.Column) (names []string) {
	for i := range table.Columns {
		if c := &table.Columns[i]; c.Role.IsKey() && !slices.Contains(present, c) {
			names = append(names, c.Name)
		}
	}
	return names
}

// check refuses a header that would lose data.
func (h *header) check(table *schema.Table, given []*schema.Column, skipUnknown bool) error {
	for i, c := range h.columns {
		var problem string
		switch {
		case c == nil && !skipUnknown && isFilled(h.names[i]):
			problem = fmt.Sprintf("%s has no column %.60q (it has %s): rename it, or leave it out with --skip-unknown",
				table, h.names[i], columnNames(table))
		case c != nil && slices.Index(h.columns, c) < i:
			problem = fmt.Sprintf("the header names %s twice", c.Name)
		case c != nil && slices.Contains(given, c):
			problem = fmt.Sprintf("%s is both in the file and given by --set", c.Name)
		default:
			continue
		}
		return fmt.Errorf("line %d, column %d: %s", h.line, i+1, problem)
	}
	return nil
}

func columnNames(table *schema.Table) string {
	const most = 30
	var names []string
	for _, c := range table.Columns[:min(len(table.Columns), most)] {
		names = append(names, c.Name)
	}
	if len(table.Columns) > most {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}

// A matcher finds columns by their exact names, or else ignoring case, spaces, _ and -.
type matcher struct {
	exact, folded map[string]*schema.Column
}

func newMatcher(table *schema.Table) matcher {
	m := matcher{exact: map[string]*schema.Column{}, folded: map[string]*schema.Column{}}
	for i := range table.Columns {
		c := &table.Columns[i]
		m.exact[c.Name] = c
		if _, clash := m.folded[fold(c.Name)]; clash {
			m.folded[fold(c.Name)] = nil
		} else {
			m.folded[fold(c.Name)] = c
		}
	}
	delete(m.folded, "")
	return m
}

func (m matcher) column(name string) *schema.Column {
	return cmp.Or(m.exact[name], m.exact[Format{}.unguard(name)], m.exact[strings.TrimSpace(name)], m.folded[fold(name)])
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
