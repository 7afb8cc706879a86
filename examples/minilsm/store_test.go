package main

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

var victimDir = flag.String("victim", "", "write to the store in this directory until killed")

const (
	flushSize = 16 << 10
	writers   = 4
	// Each writer takes its keys in turn, and deletes at every third step.
	keysEach = 50
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func keyAt(writer, step int) string { return fmt.Sprint(writer, "/", step%keysEach) }

// valueAt returns what a step leaves under its key, which is "" for nothing.
func valueAt(step int) string {
	if step <= 0 || step%3 == 0 {
		return ""
	}
	return fmt.Sprintf("%-300d", step)
}

// beVictim goes on from each writer's given step, and prints the steps that are acknowledged.
func beVictim(t *testing.T) {
	s, err := Open(t.Context(), *victimDir, flushSize)
	must(t, err)
	failed := make(chan error)
	for writer, arg := range flag.Args() {
		done, err := strconv.Atoi(arg)
		must(t, err)
		go func() {
			for step := done + 1; ; step++ {
				var err error
				if value := valueAt(step); value != "" {
					err = s.Put(t.Context(), keyAt(writer, step), value)
				} else {
					err = s.Delete(t.Context(), keyAt(writer, step))
				}
				if err != nil {
					failed <- err
					return
				}
				fmt.Println(writer, step)
			}
		}()
	}
	t.Fatal(<-failed)
}

// killAfter runs a victim for some writes, and updates the last step that each writer reported.
func killAfter(t *testing.T, dir string, writes int, done []int) {
	args := []string{"-test.run=^" + t.Name() + "$", "-victim", dir}
	for _, step := range done {
		args = append(args, strconv.Itoa(step))
	}
	victim := exec.CommandContext(t.Context(), os.Args[0], args...)
	out, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		var writer, step int
		if _, err := fmt.Sscan(lines.Text(), &writer, &step); err != nil {
			t.Errorf("the victim says: %s", lines.Text())
			continue
		}
		done[writer] = step
		writes--
		if writes == 0 {
			must(t, victim.Process.Kill())
		}
	}
	if err := victim.Wait(); writes > 0 {
		t.Fatalf("the victim stopped by itself: %v", err)
	}
}

func TestAKilledProcessLosesNoAcknowledgedWrite(t *testing.T) {
	if *victimDir != "" {
		beVictim(t)
	}
	dir := t.TempDir()
	random := rand.New(rand.NewPCG(1, 2))
	done := make([]int, writers)
	var written uint64
	for range 8 {
		killAfter(t, dir, 50+random.IntN(300), done)
		s, err := Open(t.Context(), dir, flushSize)
		must(t, err)
		for writer, last := range done {
			for step := max(last-keysEach+1, 1); step <= last; step++ {
				got, found, err := s.Get(keyAt(writer, step))
				must(t, err)
				// The step after the last may have been durable, and not yet reported.
				unreported := step+keysEach == last+1 && got == valueAt(last+1)
				if found != (got != "") || got != valueAt(step) && !unreported {
					t.Fatalf("after step %d of writer %d, its key has %.10q, %v", step, writer, got, found)
				}
			}
		}
		written = s.lastID
		must(t, s.Close())
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*.sst"))
	segments, _ := filepath.Glob(filepath.Join(dir, "log", "*.log"))
	if written < 20 || len(files) > 8 || len(segments) > 12 {
		t.Fatalf("%d files were written and %d are left, with %d segments of the log", written, len(files), len(segments))
	}
}

func TestTheCommandsKeepTheirEffectsBetweenRuns(t *testing.T) {
	dir := t.TempDir()
	var out strings.Builder
	for _, command := range []string{"put moon full", "put sun set", "put moon new", "delete sun", "get moon"} {
		must(t, run(t.Context(), &out, append([]string{dir}, strings.Fields(command)...)))
	}
	if err := run(t.Context(), &out, []string{dir, "get", "sun"}); err == nil || out.String() != "new\n" {
		t.Fatalf("printed %q, and the deleted key gave %v", &out, err)
	}
}
