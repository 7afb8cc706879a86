package shell

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestOnlyPastedControlCharactersGetStandIns(t *testing.T) {
	const input = "a\t\x1b[A" + pasteStart + "é\t\x03\x1b[A\r\nb" + pasteEnd + "\x03"
	const want = "a\t\x1b[A" + "é" + tabStandIn + "\t\uFDD3\uFDEB[A\rb" + "\x03"
	for cut := range len(input) {
		if input[:cut] == "a\t\x1b[A\x1b" {
			continue // An escape that arrives alone is the key.
		}
		var out strings.Builder
		_ = filterPastes(&out, io.MultiReader(strings.NewReader(input[:cut]), strings.NewReader(input[cut:]), iotest.ErrReader(io.EOF)))
		if out.String() != want {
			t.Errorf("cut after %d bytes: got %q, want %q", cut, out.String(), want)
		}
	}
}

func TestTabIsTextOnlyWithinAString(t *testing.T) {
	for text, want := range map[string]bool{
		"values ('a": true, "values ('it''s": true, "values ($$it's": true, "values ('a\n": true, "-- it's\nvalues ('": true,
		"values ('a', ": false, "-- it's\nsel": false, `select "it's", `: false, "values ($$'$$, ": false,
	} {
		start := strings.LastIndex(text, "\n") + 1
		if _, _, got := keepTab(text[:start], text[start:], len(text)-start); got != want {
			t.Errorf("after %q: got %v", text, got)
		}
	}
}
