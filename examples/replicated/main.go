// Command replicated is a key-value store on three nodes, with hashicorp/raft for consensus, Ebb as
// the state machine, exported batches as log entries, and backups as snapshots.
//
// It starts the nodes on the loopback interface, writes, stops the leader, reads on, and brings the
// stopped node back with an empty disk. Run it with "go run ." in this directory.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"
)

func main() {
	if err := run(os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "replicated:", err)
		os.Exit(1)
	}
}

func run(out io.Writer) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "ebb-replicated")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c, err := startCluster(dir)
	if err != nil {
		return err
	}
	return errors.Join(show(ctx, c, out), c.close())
}

func show(ctx context.Context, c *cluster, out io.Writer) (err error) {
	const writes, key = 20, "key 7"
	var leader *node
	for i := range writes {
		if leader, err = c.put(ctx, fmt.Sprint("key ", i), fmt.Sprint("value ", i)); err != nil {
			return err
		}
	}
	fmt.Fprintf(out, "wrote %d keys through the leader, %s at %s\n", writes, leader.ID, leader.Address)

	if err := c.stop(leader); err != nil {
		return err
	}
	fmt.Fprintf(out, "stopped %s\n", leader.ID)
	value, heir, err := c.get(ctx, key)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "the new leader, %s, reads %q as %q\n", heir.ID, key, value)

	fresh, err := c.replace(ctx, leader.ID)
	if err != nil {
		return err
	}
	if value, err = fresh.store.get(ctx, key); err != nil {
		return err
	}
	fmt.Fprintf(out, "wiped %s, which caught up from a snapshot and reads %q as %q\n", fresh.ID, key, value)
	return nil
}
