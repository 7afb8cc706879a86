package shell

import (
	"bufio"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"

	"github.com/peterh/liner"
)

// The line editor takes every control character for a key, which would change pasted text. So the
// terminal is asked to put brackets around what is pasted, and on its way to the editor each control
// character between them is replaced with a stand-in.
const (
	bracketsOn, bracketsOff = "\x1b[?2004h", "\x1b[?2004l"
	pasteStart, pasteEnd    = "\x1b[200~", "\x1b[201~"

	// The stand-ins are the 32 noncharacters from here on, which Unicode keeps for such internal use.
	firstStandIn = '\uFDD0'
	// A pasted tab follows its stand-in, so that the editor calls keepTab, and the tab shows as one.
	tabStandIn = string(firstStandIn + '\t')
	// DEL is the one control character that is not among the first 32.
	del, delStandIn = '\x7f', '\uFFFF'
)

// newEditor returns a line editor that keeps pasted text as it is, and a function that closes it.
func newEditor() (editor *liner.State, closeEditor func(), err error) {
	if runtime.GOOS == "windows" || !liner.TerminalSupported() {
		editor = liner.NewLiner()
		return editor, func() { _ = editor.Close() }, nil
	}
	filtered, toEditor, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	terminal := os.Stdin
	go func() {
		defer toEditor.Close()
		_ = filterPastes(toEditor, terminal) // The editor then meets the end of its input.
	}()
	// The editor reads what os.Stdin is when it is made, but sets the modes of the terminal itself.
	os.Stdin = filtered
	editor = liner.NewLiner()
	os.Stdin = terminal
	_, _ = os.Stdout.WriteString(bracketsOn) // Without brackets, a tab in a string is still kept.
	return editor, func() {
		_, _ = os.Stdout.WriteString(bracketsOff)
		// The pipe stays open, or a prompt that a signal cut short would end and make the terminal raw again.
		_ = editor.Close()
	}, nil
}

// filterPastes copies a terminal's input, less the brackets, with stand-ins for what was pasted.
func filterPastes(editor io.Writer, terminal io.Reader) error {
	in, out := bufio.NewReader(terminal), bufio.NewWriter(editor)
	pasting := false
	var previous byte
	for {
		if in.Buffered() == 0 {
			if err := out.Flush(); err != nil {
				return err
			}
		}
		if skipBracket(in, pasting) {
			pasting = !pasting
			continue
		}
		c, err := in.ReadByte()
		if err != nil {
			return err
		}
		// Flush reports any failure of these writes.
		switch {
		case pasting && c == '\n' && previous == '\r':
		case pasting && c == del:
			_, _ = out.WriteRune(delStandIn)
		case !pasting || c >= ' ' || c == '\r' || c == '\n':
			_ = out.WriteByte(c)
		case c == '\t':
			_, _ = out.WriteString(tabStandIn + "\t")
		default:
			_, _ = out.WriteRune(firstStandIn + rune(c))
		}
		previous = c
	}
}

// skipBracket reads the bracket that starts or ends a paste, if that comes next.
func skipBracket(in *bufio.Reader, pasting bool) bool {
	bracket := pasteStart
	if pasting {
		bracket = pasteEnd
	}
	for n := 1; n <= len(bracket); n++ {
		if n == 2 && !pasting && in.Buffered() == 1 {
			return false // It is the Escape key, and nothing more may come.
		}
		if next, _ := in.Peek(n); string(next) != bracket[:n] {
			return false
		}
	}
	_, _ = in.Discard(len(bracket)) // They are in the buffer.
	return true
}

// withoutStandIns returns an edited line with the control characters that were pasted into it.
func withoutStandIns(line string) string {
	return strings.Map(func(r rune) rune {
		if r == delStandIn {
			return del
		}
		if firstStandIn <= r && r < firstStandIn+' ' {
			return r - firstStandIn
		}
		return r
	}, line)
}

// closedOrOpen matches quoted text and comments, and captures a string that is still open.
var closedOrOpen = regexp.MustCompile(`(?s)'[^']*'|"[^"]*"|\$\$.*?\$\$|(?:--|//)[^\n]*|/\*.*?\*/|('.*|\$\$.*)`)

// keepTab reports whether a tab is text rather than a request to complete a word: it was pasted, or it
// is within a string. If so it returns the line on either side. Pending is the statement's earlier lines.
func keepTab(pending, line string, cursor int) (head, tail string, keep bool) {
	runes := []rune(line)
	tail = string(runes[cursor:])
	head, pasted := strings.CutSuffix(string(runes[:cursor]), tabStandIn)
	if pasted {
		return head, tail, true
	}
	matches := closedOrOpen.FindAllStringSubmatch(pending+head, -1)
	return head, tail, len(matches) > 0 && matches[len(matches)-1][1] != ""
}
