// Package csvio moves rows between tables and CSV.
//
// What [Writer] writes, [Import] reads back as the same values. That rests on three conventions:
//
//   - Null is never quoted, and text that could be taken for null always is.
//   - Text that a spreadsheet would run as a formula has an apostrophe before it.
//   - A value that has no text of its own is 0x and its serialized bytes.
package csvio

import (
	"strings"

	"github.com/ebbdb/ebb/schema"
)

// Format has the choices that apply in both directions.
type Format struct {
	// Null is the text of a null.
	Null string
	// Raw turns off the apostrophe before text that looks like a formula.
	Raw bool
}

// delimiters are those that an import recognizes.
const delimiters = ",;\t|"

// looksLikeFormula ignores leading apostrophes, so that adding one can always be undone.
func looksLikeFormula(text string) bool {
	text = strings.TrimLeft(text, "' ")
	return text != "" && strings.IndexByte("=+-@\t\r\n", text[0]) >= 0
}

func (f Format) guard(text string) string {
	if !f.Raw && looksLikeFormula(text) {
		return "'" + text
	}
	return text
}

func (f Format) unguard(text string) string {
	if !f.Raw && strings.HasPrefix(text, "'") && looksLikeFormula(text) {
		return text[1:]
	}
	return text
}

func isText(k schema.Kind) bool { return k == schema.Text || k == schema.ASCII }

func isTemporal(k schema.Kind) bool {
	return k == schema.Timestamp || k == schema.Date || k == schema.Time
}

// isInteger reports whether text is digits with an optional minus sign.
func isInteger(text string) bool {
	digits := strings.TrimPrefix(text, "-")
	return digits != "" && !strings.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' })
}
