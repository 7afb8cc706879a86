//go:build unix

package main

import (
	"errors"
	"os"
	"testing"

	"github.com/ebbdb/ebb"
)

func TestSalvageRefusesADestinationThatLeadsIntoTheDatabase(t *testing.T) {
	t.Chdir(t.TempDir())
	db, err := ebb.Open("data")
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(db.Close(), os.Symlink("data/tables", "link")); err != nil {
		t.Fatal(err)
	}
	if err := (&salvageCommand{Dir: "data", Dest: "link/copy"}).Run(t.Context()); !errors.Is(err, ebb.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
