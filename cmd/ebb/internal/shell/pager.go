package shell

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// errEnough ends a statement whose reader wants no more of it.
var errEnough = errors.New("the rest was not shown")

// A pager writes to the terminal, and asks before each further screenful.
type pager struct {
	ask   func(prompt string) (string, error)
	lines int // since it last asked
	all   bool
}

func (p *pager) Write(text []byte) (written int, err error) {
	width, height, _ := term.GetSize(int(os.Stdout.Fd())) // 0 if it is unknown
	for line := range bytes.Lines(text) {
		if !p.all && height > 2 && p.lines >= height-2 {
			if err := p.more(); err != nil {
				return written, err
			}
		}
		n, err := os.Stdout.Write(line)
		written += n
		if err != nil {
			return written, err
		}
		if bytes.HasSuffix(line, []byte("\n")) {
			p.lines += 1 + max(utf8.RuneCount(line)-2, 0)/max(width, 1)
		}
	}
	return written, nil
}

func (p *pager) more() error {
	answer, err := p.ask("-- Enter for more, a for all, q to stop: ")
	answer = strings.ToLower(strings.TrimSpace(answer))
	p.lines = 0
	p.all = answer == "a"
	if err != nil || answer != "" && !p.all {
		return errEnough
	}
	_, err = os.Stdout.WriteString("\x1b[A\x1b[2K") // up to the question, and erase it
	return err
}
