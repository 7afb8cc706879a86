package schema

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	wordPattern  = regexp.MustCompile(`^\w+$`)
	plainPattern = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
)

// reserved has CQL's reserved words, sorted so that they can be searched.
var reserved = strings.Fields(`add allow alter and apply asc authorize batch begin by columnfamily
	create delete desc describe drop entries execute false from full grant if in index infinity insert
	into is keyspace limit materialized modify nan norecursive not null of on or order primary rename
	revoke schema select set table to token true truncate unlogged update use using view where with`)

// IsReserved reports whether a word, in lower case, needs quotes to be a name in CQL.
func IsReserved(word string) bool {
	_, found := slices.BinarySearch(reserved, word)
	return found
}

// QuoteName returns name as CQL must spell it: in double quotes, unless it can do without.
func QuoteName(name string) string {
	if plainPattern.MatchString(name) && !IsReserved(name) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// checkWord checks the name of a keyspace or table.
func checkWord(what, name string, limit int) error {
	if len(name) > limit || !wordPattern.MatchString(name) {
		return invalidf("%s name %.300q must be 1 to %d letters, digits or underscores", what, name, limit)
	}
	return nil
}

// checkName checks the name of a column, type or field.
func checkName(what, name string) error {
	if name == "" || len(name) > MaxColumnName || !utf8.ValidString(name) {
		return invalidf("%s name %.300q must be 1 to %d bytes of UTF-8", what, name, MaxColumnName)
	}
	return nil
}
