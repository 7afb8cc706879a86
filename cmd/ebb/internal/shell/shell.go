// Package shell runs CQL from scripts and from a terminal, and prints the results.
package shell

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/ebbdb/ebb"
	"github.com/ebbdb/ebb/cmd/ebb/internal/csvio"
	"github.com/ebbdb/ebb/cmd/ebb/internal/display"
	"github.com/ebbdb/ebb/cql"
)

// Config is how a shell starts.
type Config struct {
	cql.Config
	// Format is table, csv or json.
	Format string
	// CSV applies to the csv format.
	CSV csvio.Format
}

// Shell is a session that prints its results.
type Shell struct {
	db       *ebb.DB
	session  *cql.Session
	config   Config
	stdout   io.Writer
	out      *bufio.Writer // buffers standard output
	terminal bool          // standard output is a terminal
	pager    *pager        // nil unless someone is at the prompt
	// stopProgress erases the progress of the running statement.
	stopProgress func()
}

// ErrExit is returned by a script that ends with EXIT or QUIT.
var ErrExit = errors.New("exit")

// New returns a shell on an open database.
func New(db *ebb.DB, stdout io.Writer, config Config) *Shell {
	s := &Shell{db: db, session: cql.NewSession(db, config.Config), config: config, stdout: stdout}
	s.terminal = stdout == os.Stdout && display.IsTerminal(os.Stdout)
	s.out = bufio.NewWriterSize(screen{s}, 64<<10)
	return s
}

// screen is standard output. On a terminal, its first write erases the progress display.
type screen struct{ shell *Shell }

func (w screen) Write(p []byte) (int, error) {
	if w.shell.terminal {
		w.shell.stopProgress()
	}
	if w.shell.pager != nil {
		return w.shell.pager.Write(p)
	}
	return w.shell.stdout.Write(p)
}

// run runs one statement or command, and prints its rows. It returns the result, closed, if CQL gave one.
func (s *Shell) run(ctx context.Context, text string) (result *cql.Result, err error) {
	var rows atomic.Int64
	s.stopProgress = display.Progress(0, func() (int64, string) {
		if n := rows.Load(); n > 0 {
			return n, display.Count(n, "row") + " so far; Ctrl-C cancels"
		}
		return 0, "running; Ctrl-C cancels"
	})
	defer func() {
		err = cmp.Or(err, s.out.Flush())
		s.out.Reset(screen{s}) // a failure to write must not outlast the statement
		s.stopProgress()
	}()

	if command, topic, ok := parseCommand(text); ok {
		if command != "help" {
			return nil, ErrExit
		}
		return nil, s.help(topic)
	}
	if result, err = s.session.Query(ctx, text, cql.Params{}); err != nil {
		return nil, err
	}
	defer result.Close()
	if result.Kind() != cql.RowsResult {
		return result, nil
	}
	return result, s.print(result, &rows)
}

// parseCommand recognizes what the shell answers itself: HELP, EXIT and QUIT.
func parseCommand(text string) (command, topic string, ok bool) {
	if len(text) > 1<<10 {
		return "", "", false
	}
	words := strings.Fields(strings.ToLower(strings.TrimRight(text[len(preamble.FindString(text)):], "; \t\n")))
	switch {
	case len(words) > 0 && (words[0] == "help" || words[0] == "?"):
		return "help", strings.Join(words[1:], " "), true
	case len(words) == 1 && (words[0] == "exit" || words[0] == "quit"):
		return "exit", "", true
	}
	return "", "", false
}

// preamble matches the spaces and comments before a statement.
var preamble = regexp.MustCompile(`^(?s)(?:\s|(?:--|//)[^\n]*|/\*.*?\*/)*`)

// note prints a remark to standard error.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, display.EscapeLines(fmt.Sprintf(format, args...)))
}
