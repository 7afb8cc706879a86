package plugins

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
)

// maxSocketParent is the longest path of a directory for sockets. go-plugin adds some 40 bytes to it,
// and a socket's whole path may have only 103 on macOS and 107 on Linux.
const maxSocketParent = 50

// socketParent returns the directory in which each plugin gets a private one for its socket.
func socketParent() string {
	dir := os.TempDir()
	if runtime.GOOS == "windows" || filepath.IsAbs(dir) && len(dir) <= maxSocketParent {
		return dir
	}
	return "/tmp"
}

// commandRunner starts a process for go-plugin, whose own way would give it the host's standard input.
type commandRunner struct {
	cmd            *exec.Cmd
	stdout, stderr io.ReadCloser
}

func newCommandRunner(cmd *exec.Cmd) (*commandRunner, error) {
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	return &commandRunner{cmd: cmd, stdout: stdout, stderr: stderr}, nil
}

func (r *commandRunner) Start(context.Context) error     { return r.cmd.Start() }
func (r *commandRunner) Wait(context.Context) error      { return r.cmd.Wait() }
func (r *commandRunner) Stdout() io.ReadCloser           { return r.stdout }
func (r *commandRunner) Stderr() io.ReadCloser           { return r.stderr }
func (r *commandRunner) Name() string                    { return r.cmd.Path }
func (r *commandRunner) Diagnose(context.Context) string { return "" }

// ID is empty if the process never started, which tells go-plugin that there is nothing to kill.
func (r *commandRunner) ID() string {
	if r.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(r.cmd.Process.Pid)
}

func (r *commandRunner) Kill(context.Context) error {
	if r.cmd.Process == nil {
		return nil
	}
	if err := r.cmd.Process.Kill(); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// PluginToHost changes nothing, since both are on one machine.
func (*commandRunner) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

// HostToPlugin changes nothing either.
func (*commandRunner) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
