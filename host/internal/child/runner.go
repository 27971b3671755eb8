package child

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin/runner"

	"github.com/sighost/sighost/sdk/x/gateway"
	"github.com/sighost/sighost/sdk/x/wire"
)

// inherited is all that a module gets of the host's environment.
var inherited = []string{
	"PATH", "TMPDIR", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
}

// pluginRunner is go-plugin's view of a child. It sees the handshake line and no other output,
// because a stray line would fail the launch, and odd JSON would panic the host.
type pluginRunner struct {
	*Child
	environment []string
}

func (c *Child) newRunner(_ hclog.Logger, command *exec.Cmd, dir string) (runner.Runner, error) {
	c.dir = dir
	if len(filepath.Dir(dir)) > maxTempDir {
		return nil, tempError("make sockets", errors.New("its path is too long, and /tmp cannot be written"))
	}
	environment := append(command.Environ(), wire.LogLevelVariable+"="+c.command.Output.logger().GetLevel().String())
	for _, name := range inherited {
		if text, set := os.LookupEnv(name); set {
			environment = append(environment, name+"="+text)
		}
	}
	if c.command.Sandbox != nil {
		environment = append(environment, "TMPDIR="+dir) // The last one counts.
	}
	return pluginRunner{c, environment}, nil
}

func (r pluginRunner) Start(context.Context) error {
	program, err := r.command.Binary.runnable(r.dir)
	if err != nil {
		return err
	}
	command := &exec.Cmd{Path: program, Args: []string{r.Name()}, Env: r.environment, SysProcAttr: processAttributes()}
	lifeline, err := r.newLifeline()
	if err != nil {
		return err
	}
	defer lifeline.Close()
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childStdout.Close()
	stderr, childStderr, err := os.Pipe()
	if err != nil {
		return errors.Join(err, stdout.Close())
	}
	defer childStderr.Close()

	command.Stdout, command.Stderr, command.ExtraFiles = childStdout, childStderr, []*os.File{lifeline}
	err = r.startProcess(command)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return errors.Join(fmt.Errorf("cannot run %s: %w", r.Name(), err), stdout.Close(), stderr.Close())
	}
	preferAsOOMVictim(command.Process.Pid)
	r.mu.Lock()
	r.process, r.pid = command.Process, command.Process.Pid
	killed := r.killed
	r.mu.Unlock()
	if killed {
		r.Child.Kill()
	}
	go r.reap(command, stdout, stderr)
	if r.command.MaxMemory > 0 && MeasuresUsage {
		go r.limitMemory()
	}
	return nil
}

func (c *Child) startProcess(command *exec.Cmd) error {
	if c.command.Sandbox == nil {
		return command.Start()
	}
	policy := *c.command.Sandbox
	policy.Paths = append([]string{c.dir}, policy.Paths...)
	return policy.Start(command)
}

// newLifeline keeps the host's end, and returns the child's.
func (c *Child) newLifeline() (*os.File, error) {
	own, other, err := gateway.SocketPair()
	if err != nil {
		return nil, err
	}
	defer other.Close()
	c.lifeline = own
	return other.File()
}

// reap waits for the process itself, not for its pipes, which a grandchild may hold.
func (c *Child) reap(command *exec.Cmd, stdout, stderr *os.File) {
	var readers sync.WaitGroup
	readers.Go(func() { c.command.Output.readStdout(stdout) })
	readers.Go(func() { c.command.Output.readStderr(stderr) })
	_ = command.Wait() // The state says it all.
	c.Kill()
	c.mu.Lock()
	c.process = nil // Its id may now be used again.
	c.ending = cmp.Or(c.overrun, command.ProcessState.String())
	c.mu.Unlock()

	for _, pipe := range []*os.File{stdout, stderr} {
		defer pipe.Close()
		_ = pipe.SetReadDeadline(time.Now())
	}
	readers.Wait()
	close(c.exited)
}

func (r pluginRunner) Wait(context.Context) error {
	<-r.exited
	return nil
}

func (r pluginRunner) Kill(context.Context) error {
	r.Child.Kill()
	return nil
}

// ID is empty until the process has started, which tells go-plugin that there is nothing to wait for.
func (r pluginRunner) ID() string {
	if r.pid == 0 {
		return ""
	}
	return strconv.Itoa(r.pid)
}

func (r pluginRunner) Stdout() io.ReadCloser         { return r.command.Output.handshake }
func (pluginRunner) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (r pluginRunner) Name() string                  { return r.command.Binary.Path() }
func (pluginRunner) Diagnose(context.Context) string { return "" }

// PluginToHost keeps a handshake from sending the host to the network.
func (pluginRunner) PluginToHost(network, address string) (string, string, error) {
	if network != "unix" {
		return "", "", fmt.Errorf("a module must listen on a unix socket, not on %.20q", network)
	}
	return network, address, nil
}

func (pluginRunner) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
