package main

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// timeout bounds each call to Raft or to another node.
const timeout = 5 * time.Second

// node is one member of the cluster.
type node struct {
	raft.Server
	raft    *raft.Raft
	store   *store
	closers []func() error
}

// startNode starts a node on a free port of the loopback interface.
func startNode(id raft.ServerID, dir string) (_ *node, err error) {
	n := &node{Server: raft.Server{ID: id}}
	defer func() {
		if err != nil {
			err = errors.Join(err, n.stop())
		}
	}()
	if n.store, err = openStore(dir); err != nil {
		return nil, err
	}
	n.closers = append(n.closers, n.store.close)
	log, err := raftboltdb.NewBoltStore(filepath.Join(dir, "raft.db"))
	if err != nil {
		return nil, err
	}
	n.closers = append(n.closers, log.Close)
	snapshots, err := raft.NewFileSnapshotStore(dir, 1, io.Discard)
	if err != nil {
		return nil, err
	}
	transport, err := raft.NewTCPTransport("127.0.0.1:0", nil, 2, timeout, io.Discard)
	if err != nil {
		return nil, err
	}
	n.Address = transport.LocalAddr()
	n.closers = append(n.closers, transport.Close)

	config := raft.DefaultConfig()
	config.LocalID = id
	config.LogOutput = io.Discard
	// Quick elections and a short log, so that the example soon gets to both.
	config.HeartbeatTimeout = 500 * time.Millisecond
	config.ElectionTimeout = 500 * time.Millisecond
	config.TrailingLogs = 8
	n.raft, err = raft.NewRaft(config, n.store, log, log, snapshots, transport)
	return n, err
}

func (n *node) stop() (err error) {
	if n.raft != nil {
		err = n.raft.Shutdown().Error()
	}
	for _, closer := range n.closers {
		err = errors.Join(err, closer())
	}
	return err
}

// put writes on the leader, and returns once a majority has the write.
func (n *node) put(key, value string) error {
	// Once this node has applied all that earlier leaders wrote, Ebb gives new writes greater
	// timestamps than theirs, whatever this node's clock says.
	// A busier store would wait for that once in each term.
	if err := n.raft.Barrier(timeout).Error(); err != nil {
		return err
	}
	changes, err := n.store.prepare(key, value)
	if err != nil {
		return err
	}
	applied := n.raft.Apply(changes, timeout)
	if err := applied.Error(); err != nil {
		return err
	}
	err, _ = applied.Response().(error)
	return err
}

// get reads on the leader, and sees every write that was acknowledged before the call.
func (n *node) get(ctx context.Context, key string) (string, error) {
	if err := n.raft.Barrier(timeout).Error(); err != nil {
		return "", err
	}
	return n.store.get(ctx, key)
}
