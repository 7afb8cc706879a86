package plugins

import (
	"os"
	"os/exec"
)

// tether has nothing to prepare, since a child can wait for its parent.
func tether(*exec.Cmd) (release func(), err error) { return func() {}, nil }

// awaitHostExit blocks until the host is gone. It reports false if it cannot tell.
func awaitHostExit() bool {
	host, err := os.FindProcess(os.Getppid())
	if err == nil {
		_, err = host.Wait()
	}
	return err == nil
}
