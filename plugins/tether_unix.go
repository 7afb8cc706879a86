//go:build unix

package plugins

import (
	"io"
	"os"
	"os/exec"
	"syscall"
)

// lifeline is the child's descriptor of a pipe that only the host can write to.
const lifeline = 3

// tether ties the life of cmd to the host's, and makes its cancellation kill
// whatever it has started too. Call release once it is gone.
func tether(cmd *exec.Cmd) (release func(), err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.ExtraFiles = []*os.File{r}
	cmd.SysProcAttr = processAttributes()
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return func() { _, _ = r.Close(), w.Close() }, nil
}

// awaitHostExit blocks until the host is gone. It reports false if it cannot tell.
func awaitHostExit() bool {
	_, err := io.Copy(io.Discard, os.NewFile(lifeline, "lifeline"))
	return err == nil
}
