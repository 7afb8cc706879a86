//go:build linux || darwin

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// A dialogue is a running shell. A watchdog kills it, so that a missing answer fails the test.
type dialogue struct {
	t   *testing.T
	cmd *exec.Cmd
	in  io.Writer
	out *bufio.Reader
}

func newDialogue(t *testing.T, args ...string) *dialogue {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return &dialogue{t: t, cmd: exec.CommandContext(ctx, "ebb", args...)}
}

func (d *dialogue) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

// say types keys, and returns the output up to the given text.
func (d *dialogue) say(keys, until string) string {
	d.t.Helper()
	_, err := io.WriteString(d.in, keys)
	d.must(err)
	var seen []byte
	for !bytes.HasSuffix(seen, []byte(until)) {
		b, err := d.out.ReadByte()
		if err != nil {
			d.t.Fatalf("after %q, %q never came: %v\n%q", keys, until, err, seen[max(len(seen)-2000, 0):])
		}
		seen = append(seen, b)
	}
	return string(seen)
}

const dialogueSchema = `CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
	CREATE TABLE k.notes (id int PRIMARY KEY, body text);`

func TestAPipeIsAnsweredAsItArrives(t *testing.T) {
	d := newDialogue(t, "shell", t.TempDir(), "--format", "json")
	in, err := d.cmd.StdinPipe()
	d.must(err)
	out, err := d.cmd.StdoutPipe()
	d.must(err)
	d.in, d.out = in, bufio.NewReader(out)
	d.must(d.cmd.Start())

	d.say(dialogueSchema+"SELECT count(*) FROM k.notes;", "{\"count\":0}\n")
	d.say("INSERT INTO k.notes (id, body) VALUES (1, 'a;", "")
	d.say("b'); SELECT body FROM k.notes;", "{\"body\":\"a;b\"}\n")
	d.must(d.cmd.Process.Signal(os.Interrupt))
	if err := d.cmd.Wait(); d.cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("an interrupt while waiting for input gave %v", err)
	}
}

func TestThePrompt(t *testing.T) {
	dir, history := t.TempDir(), filepath.Join(t.TempDir(), "history")
	d := newDialogue(t, "shell", dir, "-k", "k")
	d.must(exec.Command("ebb", "shell", dir, "-e", dialogueSchema).Run())
	load, rows := exec.Command("ebb", "import", dir, "k.notes", "-"), bytes.NewBufferString("id,body\n")
	for i := range 50_000 {
		fmt.Fprintf(rows, "%d,\x1b[31mnote\n", i)
	}
	load.Stdin = rows
	d.must(load.Run())

	d.cmd.Env = append(os.Environ(), "TERM=xterm", "EBB_HISTORY="+history)
	terminal, err := pty.StartWithSize(d.cmd, &pty.Winsize{Rows: 24, Cols: 80})
	d.must(err)
	defer terminal.Close()
	d.in, d.out = terminal, bufio.NewReader(terminal)
	const prompt, more = "ebb:k> ", "q to stop: "
	// answer enters a line, and waits for some text and the next prompt.
	answer := func(keys, text string) string {
		t.Helper()
		return d.say(keys+"\r", text) + d.say("", prompt)
	}
	d.say("", prompt)

	d.say("sel\tbod\t -- the text\r", "... ")
	if out := answer("from no\t where id = 7;", "(1 row)"); !strings.Contains(out, `\x1b[31mnote`) || strings.Contains(out, "\x1b[31m") {
		t.Errorf("stored text was not escaped: %q", out)
	}
	answer("\x1b[A", "(1 row)") // the up arrow recalls the whole statement
	answer("select * form notes;", "         ^")
	d.say("select 'open\r", "... ")
	d.say("z", "z") // the editor shows its prompt before it takes Ctrl-C as a key, but echoes only after
	d.say("\x03", "^C")
	d.say("", prompt)
	answer("help ttl", "PURGE")

	// A tab is text in a string, and anywhere in what the terminal marks as pasted.
	answer("insert into notes (id, body) values (1, 'a\tb'); select body from notes where id = 1;", `a\tb`)
	answer("\x1b[200~update notes set body = 'c\t\x01\x7fd' where id\t= 1; select id\tas\ti\t, body from notes where id = 1;\x1b[201~", `c\t\x01\x7fd`)

	d.say("select * from notes;\r", more)
	d.say("\r", more)
	answer("q", "\n")
	d.say("select * from notes;\r", more)
	d.say("a\r", "note") // it now runs until the terminal's buffer is full
	d.say("\x03", "Cancelled.")
	d.say("", prompt)
	answer("select count(*) from notes;", "50000")

	d.say("exit\r", "\n")
	d.must(d.cmd.Wait())
	if saved, err := os.ReadFile(history); !bytes.HasPrefix(saved, []byte("select body from notes where id = 7;\n")) {
		t.Errorf("the history is %q, %v", saved, err)
	}
}

func TestASignalAtThePromptLeavesTheTerminalAsItWas(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGHUP} {
		d := newDialogue(t, "shell", t.TempDir())
		terminal, device, err := pty.Open()
		d.must(err)
		defer terminal.Close()
		defer device.Close()
		d.must(pty.Setsize(terminal, &pty.Winsize{Rows: 24, Cols: 80}))
		before, err := term.GetState(int(device.Fd()))
		d.must(err)

		d.cmd.Env = append(os.Environ(), "TERM=xterm", "EBB_HISTORY="+filepath.Join(t.TempDir(), "history"))
		d.cmd.Stdin, d.cmd.Stdout, d.cmd.Stderr = device, device, device
		d.in, d.out = terminal, bufio.NewReader(terminal)
		d.must(d.cmd.Start())
		d.say("", "ebb> ")
		d.say("z", "z")
		d.must(d.cmd.Process.Signal(signal))
		_ = d.cmd.Wait() // It reports the signal.

		after, err := term.GetState(int(device.Fd()))
		d.must(err)
		if !reflect.DeepEqual(before, after) {
			t.Errorf("after %v the terminal's modes went from %v to %v", signal, before, after)
		}
	}
}
