package plugins

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	pb "github.com/ebbdb/ebb/plugins/internal/strategypb"
)

// A child is one run of a plugin's executable.
type child struct {
	strategy pb.StrategyClient
	classes  []string
	pid      int
	kill     context.CancelFunc
	gone     chan struct{}
}

// stop kills the child and waits for it. A strategy has nothing to save, and a
// request to leave would hang on a frozen process.
func (c *child) stop() {
	c.kill()
	<-c.gone
}

// startChild starts p's executable and asks for its classes.
func startChild(ctx context.Context, p *process) (*child, error) {
	life, kill := context.WithCancel(p.life)
	c := &child{kill: kill, gone: make(chan struct{})}
	ready := make(chan error, 1)
	go func() {
		defer close(c.gone)
		// Linux sends the parent-death signal when the thread that started the
		// child ends, so that thread must last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := c.run(life, p, func() { ready <- nil }); err != nil {
			ready <- err
		}
	}()

	ctx, cancel := context.WithTimeoutCause(ctx, p.timeout, fmt.Errorf("it did not start within %v", p.timeout))
	defer cancel()
	var err error
	select {
	case err = <-ready:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

// run starts the process, calls ready and returns once life has ended and the
// process is gone. It returns an error only in place of calling ready.
func (c *child) run(life context.Context, p *process, ready func()) error {
	if err := p.checkPin(p.path); err != nil {
		return err
	}
	var sockets string
	removeSockets := func() { _ = os.RemoveAll(sockets) } // At worst it stays as litter in the temporary directory.
	defer removeSockets()
	cmd := exec.CommandContext(life, p.path)
	release, err := tether(cmd)
	if err != nil {
		return err
	}
	defer release()
	config := clientConfig(p)
	config.RunnerFunc = func(_ hclog.Logger, wanted *exec.Cmd, socketDir string) (runner.Runner, error) {
		sockets = socketDir
		cmd.Env = append(os.Environ(), wanted.Env...)
		return newCommandRunner(cmd)
	}
	client := plugin.NewClient(config)
	defer client.Kill()
	defer c.kill()

	if err := c.connect(life, client); err != nil {
		return err
	}
	c.pid = cmd.Process.Pid
	// The one connection is open, and a host that is killed could not tidy up later.
	removeSockets()
	ready()
	<-life.Done()
	return nil
}

func clientConfig(p *process) *plugin.ClientConfig {
	output := logWriter{p.log}
	return &plugin.ClientConfig{
		HandshakeConfig:  handshake,
		Plugins:          plugin.PluginSet{serviceName: &service{}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: socketParent()},
		SkipHostEnv:      true,
		Logger:           hclog.NewNullLogger(),
		Stderr:           output,
		SyncStdout:       output,
		SyncStderr:       output,
		GRPCDialOptions:  []grpc.DialOption{grpc.WithIdleTimeout(0), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage))},
	}
}

func (c *child) connect(ctx context.Context, client *plugin.Client) error {
	protocol, err := client.Client()
	if err != nil {
		// Past its first line, go-plugin's error is a page of general advice.
		first, _, _ := strings.Cut(err.Error(), "\n")
		return fmt.Errorf("it did not start as a plugin: %q", strings.TrimRight(first, ": "))
	}
	dispensed, err := protocol.Dispense(serviceName)
	if err != nil {
		return err
	}
	c.strategy, _ = dispensed.(pb.StrategyClient) // what service.GRPCClient returns
	response, err := c.strategy.Describe(ctx, &pb.DescribeRequest{})
	if err != nil {
		return err
	}
	c.classes = response.GetClasses()
	if len(c.classes) == 0 {
		return errors.New("it offers no class")
	}
	return nil
}

// logWriter logs what a plugin prints, such as the trace of a panic.
type logWriter struct{ log safeLogger }

func (w logWriter) Write(b []byte) (int, error) {
	if text := strings.TrimSpace(string(b)); text != "" {
		w.log.emit(slog.LevelWarn, "plugin output", "text", text)
	}
	return len(b), nil
}
