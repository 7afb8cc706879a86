// Minilsm is a small durable store, built from the packages commitlog, memtable and sstable and one
// of Ebb's compaction strategies. store.go has its reads and writes, and files.go its flushes and merges.
//
//	minilsm DIR put KEY VALUE
//	minilsm DIR get KEY
//	minilsm DIR delete KEY
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
)

var errUsage = errors.New("usage: minilsm DIR put KEY VALUE | get KEY | delete KEY")

func main() {
	if err := run(context.Background(), os.Stdout, os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, args []string) (err error) {
	if len(args) < 3 {
		return errUsage
	}
	s, err := Open(ctx, args[0], 4<<20)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	command := args[1]
	key := args[2]
	switch {
	case command == "put" && len(args) == 4:
		return s.Put(ctx, key, args[3])
	case command == "delete" && len(args) == 3:
		return s.Delete(ctx, key)
	case command == "get" && len(args) == 3:
		value, found, err := s.Get(key)
		if err != nil {
			return err
		}
		if !found {
			return fmt.Errorf("%q has no value", key)
		}
		_, err = fmt.Fprintln(out, value)
		return err
	}
	return errUsage
}
