package memtable

import (
	"errors"
	"testing"
)

func TestAFullMemtableRefusesAWriteWhole(t *testing.T) {
	m := New()
	defer m.Close()
	m.writer.limit = 1 << 20
	half := make([]byte, 600<<10)
	if err := m.Apply(Entry{Key: []byte("a"), Value: half}, Entry{Key: []byte("b"), Value: half}); !errors.Is(err, ErrFull) {
		t.Fatal(err)
	}
	if _, found, _ := m.Get([]byte("a")); found {
		t.Fatal("a part of the refused write is there")
	}
	if err := m.Put(nil, half); err != nil {
		t.Fatal(err)
	}
	if err := m.Put(nil, half); !errors.Is(err, ErrFull) {
		t.Fatal(err)
	}
}
