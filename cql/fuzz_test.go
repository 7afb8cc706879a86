package cql_test

import (
	"errors"
	"os"
	"regexp"
	"testing"

	"github.com/ebbdb/ebb/cql"
)

// FuzzQuery checks that any statement either runs or is refused with a class. It starts from the
// tables and statements of two scripts.
func FuzzQuery(f *testing.F) {
	db := newFixture(f)
	for _, path := range []string{"testdata/select.txt", "testdata/types.txt"} {
		data, err := os.ReadFile(path)
		db.check(err)
		for _, block := range regexp.MustCompile(`(?s)\n(run|refuse)\n(.*?)\n----`).FindAllStringSubmatch(string(data), -1) {
			for _, s := range statements(block[2]) {
				if f.Add(s); block[1] == "run" && s[:4] != "DROP" && s[:4] != "SELE" && s[:4] != "DESC" {
					db.must(s)
				}
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := lines(db.session.Query(t.Context(), text, cql.Params{PageSize: 3}))
		if _, ok := errors.AsType[*cql.Error](err); err != nil && !ok {
			t.Fatal(err)
		}
	})
}
