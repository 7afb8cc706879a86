package display_test

import (
	"testing"

	"github.com/ebbdb/ebb/cmd/ebb/internal/display"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`plain "é" 日本 \ �`: `plain "é" 日本 \ �`,
		"\x1b[2J\a\r\n\t":  `\x1b[2J\a\r\n\t`,
		"é\u009b\x7f":      `é\u009b\x7f`,
		"a\u202eb\u2028":   `a\u202eb\u2028`,
		"\x9b\xff":         `\x9b\xff`,
	} {
		if got := display.Escape(text); got != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}
