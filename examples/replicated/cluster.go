package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// cluster is three nodes in one process, and a client of them.
type cluster struct {
	dir string

	mu    sync.Mutex
	nodes map[raft.ServerID]*node // those that are running
}

func startCluster(dir string) (*cluster, error) {
	c := &cluster{dir: dir, nodes: map[raft.ServerID]*node{}}
	var members raft.Configuration
	for _, id := range []raft.ServerID{"node1", "node2", "node3"} {
		n, err := c.start(id)
		if err != nil {
			return nil, errors.Join(err, c.close())
		}
		members.Servers = append(members.Servers, n.Server)
	}
	if err := c.running()[0].raft.BootstrapCluster(members).Error(); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *cluster) start(id raft.ServerID) (*node, error) {
	n, err := startNode(id, filepath.Join(c.dir, string(id)))
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", id, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[id] = n
	return n, nil
}

func (c *cluster) running() []*node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.nodes))
}

func (c *cluster) stop(n *node) error {
	c.mu.Lock()
	delete(c.nodes, n.ID)
	c.mu.Unlock()
	return n.stop()
}

func (c *cluster) close() (err error) {
	for _, n := range c.running() {
		err = errors.Join(err, c.stop(n))
	}
	return err
}

// retry calls try until it succeeds or ctx ends.
func retry(ctx context.Context, try func() error) error {
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// onLeader calls do with the leader, through any elections, and returns the one that did it.
func (c *cluster) onLeader(ctx context.Context, do func(*node) error) (leader *node, err error) {
	err = retry(ctx, func() error {
		for _, leader = range c.running() {
			if leader.raft.State() == raft.Leader {
				return do(leader)
			}
		}
		return raft.ErrNotLeader
	})
	return leader, err
}

func (c *cluster) put(ctx context.Context, key, value string) (leader *node, err error) {
	return c.onLeader(ctx, func(n *node) error { return n.put(key, value) })
}

func (c *cluster) get(ctx context.Context, key string) (value string, leader *node, err error) {
	leader, err = c.onLeader(ctx, func(n *node) (err error) {
		value, err = n.get(ctx, key)
		return err
	})
	return value, leader, err
}

// replace wipes a stopped node, starts it again and waits until it has caught up. The others take
// snapshots first and cut their logs, so that it can only catch up from a snapshot.
func (c *cluster) replace(ctx context.Context, id raft.ServerID) (*node, error) {
	// A node that has forgotten its votes must come back as a new member.
	if _, err := c.onLeader(ctx, func(n *node) error { return n.raft.RemoveServer(id, 0, timeout).Error() }); err != nil {
		return nil, err
	}
	if err := c.mark(ctx, "removed "+string(id)); err != nil {
		return nil, err
	}
	for _, n := range c.running() {
		if err := n.raft.Snapshot().Error(); err != nil {
			return nil, err
		}
	}
	if err := os.RemoveAll(filepath.Join(c.dir, string(id))); err != nil {
		return nil, err
	}
	fresh, err := c.start(id)
	if err != nil {
		return nil, err
	}
	if _, err := c.onLeader(ctx, func(n *node) error { return n.raft.AddVoter(id, fresh.Address, 0, timeout).Error() }); err != nil {
		return nil, err
	}
	return fresh, c.mark(ctx, "added "+string(id))
}

// mark records an event, and waits until every running node has applied it, and so all before it.
func (c *cluster) mark(ctx context.Context, event string) error {
	const key = "last event"
	if _, err := c.put(ctx, key, event); err != nil {
		return err
	}
	return retry(ctx, func() error {
		for _, n := range c.running() {
			if value, err := n.store.get(ctx, key); err != nil || value != event {
				return errors.Join(err, fmt.Errorf("%s is behind", n.ID))
			}
		}
		return nil
	})
}
