// Report runs the benchmarks on Ebb, Pebble and Badger, and writes a table and a chart of the medians.
//
//	go run ./bench/cmd/report [flags] [-- flags of the benchmarks]
//
// Run it from the repository's root. Each round is a fresh process in which the engines take turns
// at each benchmark, so that a slow minute harms them alike.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
)

var (
	rounds    = flag.Int("rounds", 5, "how many times to run each benchmark")
	rows      = flag.Int("rows", 3_000_000, "rows in each data set")
	pattern   = flag.String("bench", ".", "which benchmarks to run, as for go test")
	benchtime = flag.String("benchtime", "1s", "how long to run each, as for go test")
	from      = flag.String("from", "", "run nothing, and read the output of go test -bench from this `file`")
	out       = flag.String("out", "benchmarks", "write the tables into `name`.md, the chart to name.svg and the raw results to name.txt")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := report(); err != nil {
		log.Fatal(err)
	}
}

func report() error {
	path := *from
	if path == "" {
		path = *out + ".txt"
		if err := measure(path); err != nil {
			return err
		}
	}
	raw, err := os.Open(path)
	if err != nil {
		return err
	}
	defer raw.Close()
	results, err := parse(raw, path)
	if err != nil {
		return err
	}
	if err := results.writePage(*out + ".md"); err != nil {
		return err
	}
	return results.chart(*out + ".svg")
}

// measure builds the benchmarks once, and saves what each round prints as it goes.
func measure(path string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	scratch, err := os.MkdirTemp("", "ebb-report-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	binary := filepath.Join(scratch, "peers.test.exe")
	build := exec.CommandContext(ctx, "go", "test", "-C", filepath.Join("bench", "peers"), "-c", "-o", binary)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the benchmarks: %w\n%s", err, output)
	}
	raw, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, raw.Close()) }()

	args := []string{"-test.run=^$", "-test.bench=" + *pattern, "-test.benchtime=" + *benchtime, "-rows=" + strconv.Itoa(*rows)}
	for round := 1; round <= *rounds; round++ {
		log.Printf("round %d of %d", round, *rounds)
		run := exec.CommandContext(ctx, binary, append(args, flag.Args()...)...)
		run.Env = append(os.Environ(), "TMPDIR="+scratch) // so that an interrupted round leaves no database
		run.Stdout = io.MultiWriter(raw, os.Stderr)
		run.Stderr = os.Stderr
		if err := run.Run(); err != nil {
			return fmt.Errorf("round %d: %w", round, err)
		}
	}
	return nil
}
