package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestRun(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	if strings.Count(out.String(), `reads "key 7" as "value 7"`) != 2 {
		t.Errorf("the output is:\n%s", &out)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNoAcknowledgedWriteIsLost(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c, err := startCluster(t.TempDir())
	must(t, err)
	defer func() { must(t, c.close()) }()

	// The leader stops while the writers are under way. Each overwrites its keys once.
	const writers, keys = 4, 15
	var working sync.WaitGroup
	var stopping sync.Once
	var stopped *node
	for writer := range writers {
		working.Go(func() {
			for i := range 2 * keys {
				leader, err := c.put(ctx, fmt.Sprint(writer, "/", i%keys), fmt.Sprint(i))
				if err == nil && i == keys+keys/2 {
					stopping.Do(func() { stopped, err = leader, c.stop(leader) })
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	if working.Wait(); t.Failed() {
		return
	}
	check := func(get func(key string) (string, error)) {
		t.Helper()
		for i := range writers * keys {
			key := fmt.Sprint(i/keys, "/", i%keys)
			if value, err := get(key); err != nil || value != fmt.Sprint(keys+i%keys) {
				t.Fatalf("%s is %q: %v", key, value, err)
			}
		}
	}
	check(func(key string) (string, error) {
		value, _, err := c.get(ctx, key)
		return value, err
	})

	fresh, err := c.replace(ctx, stopped.ID)
	must(t, err)
	check(func(key string) (string, error) { return fresh.store.get(ctx, key) })
	fresh.store.mu.RLock()
	defer fresh.store.mu.RUnlock()
	if fresh.store.restores == 0 {
		t.Error("the wiped node caught up without a snapshot")
	}
}
