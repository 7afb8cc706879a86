package commitlog_test

import (
	"context"
	"fmt"
	"os"

	"github.com/ebbdb/ebb/commitlog"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "commitlog-")
	check(err)
	defer os.RemoveAll(dir)

	log, err := commitlog.Open(ctx, dir, nil)
	check(err)
	first, err := log.Append([]byte("ebb"))
	check(err)
	_, err = log.Append([]byte("flow"))
	check(err)
	check(log.Sync(ctx)) // Both records now survive a crash.

	// The first record's effect has been stored elsewhere, together with its position.
	check(log.Release(first))
	check(log.Close())

	log, err = commitlog.Open(ctx, dir, nil)
	check(err)
	defer log.Close()
	for record, err := range log.Replay(ctx, first) {
		check(err)
		fmt.Printf("%s\n", record.Data)
	}
	// Output: flow
}
