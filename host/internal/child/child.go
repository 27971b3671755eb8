// Package child runs a module's binary as a go-plugin that cannot harm the host: in a process group
// of its own, with a clean environment, a lifeline, and pipes that the host reads itself.
package child

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/sighost/sighost/host/internal/sandbox"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/gateway"
	"github.com/sighost/sighost/sdk/x/wire"
)

// maxReply is generous, and still keeps a module from filling the host's memory with one message.
const maxReply = 32 << 20

// Command says what to launch.
type Command struct {
	Binary *Binary
	// Sandbox is nil for none. The process's private folder is added to it.
	Sandbox *sandbox.Policy
	// MaxMemory, if above 0, is the [Usage.Memory] past which the process's group is killed.
	MaxMemory uint64
	// Output gets what the process writes.
	Output *Output
}

// Child is one process of a module.
type Child struct {
	command  Command
	client   pb.ModuleClient
	dir      string // private, for its sockets; empty until it is made
	plugin   *plugin.Client
	lifeline *net.UnixConn

	mu      sync.Mutex
	process *os.Process // nil until started, and once its group has been killed
	pid     int
	killed  bool
	overrun string // why it was killed for its memory, if it was
	exited  chan struct{}
	ending  string // how it ended; set before exited is closed
}

// Launch runs a binary, and waits for its handshake until ctx ends. After an error nothing is left of it.
func Launch(ctx context.Context, command Command) (*Child, error) {
	c := &Child{command: command, exited: make(chan struct{})}
	c.plugin = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  wire.Handshake,
		Plugins:          wire.Plugins(nil),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		RunnerFunc:       c.newRunner,
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: TempDir()},
		SkipHostEnv:      true,
		Logger:           hclog.NewNullLogger(),
		GRPCDialOptions:  append(wire.DialOptions(), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReply))),
		SyncStdout:       c.command.Output.newPipe(),
		SyncStderr:       c.command.Output.newPipe(),
	})
	defer context.AfterFunc(ctx, c.Kill)()
	if err := c.connect(); err != nil {
		c.Close()
		return nil, c.launchFailure(ctx, err)
	}
	return c, nil
}

func (c *Child) connect() error {
	protocol, err := c.plugin.Client()
	if err != nil {
		return err
	}
	client, err := protocol.Dispense(wire.PluginName)
	c.client, _ = client.(pb.ModuleClient)
	return err
}

func (c *Child) launchFailure(ctx context.Context, err error) error {
	path := c.command.Binary.Path()
	version, shookHands := c.command.Output.protocolVersion()
	switch {
	case c.dir == "":
		return tempError("make a folder for sockets", err)
	case c.pid == 0:
		return err
	case shookHands && version != wire.ProtocolVersion:
		return fmt.Errorf("%s speaks version %d of the module protocol, and this host speaks version %d; "+
			"build the module and the host from the same release", path, version, wire.ProtocolVersion)
	case ctx.Err() != nil:
		err = fmt.Errorf("%s did not complete the handshake in time; is it a sighost module?", path)
	case !shookHands:
		err = fmt.Errorf("%s ended (%s) before the handshake; is it a sighost module?", path, c.ending)
	}
	return c.command.Output.Quote(err)
}

// PID returns the process's id.
func (c *Child) PID() int { return c.pid }

// Client talks to the process. Give each call a deadline.
func (c *Child) Client() pb.ModuleClient { return c.client }

// Exited is closed once the process and its group are gone, and its output has been read.
func (c *Child) Exited() <-chan struct{} { return c.exited }

// Ending says, after Exited, how the process ended.
func (c *Child) Ending() string { return c.ending }

// SendSocket gives the process a copy of a socket.
func (c *Child) SendSocket(socket syscall.Conn) error {
	return gateway.SendSocket(c.lifeline, socket, []byte{0})
}

// Kill ends the process and its group, frozen or not. It does not wait.
func (c *Child) Kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.killed = true
	if c.process != nil {
		_ = c.process.Kill() // It may have left its group, or be gone.
		_ = syscall.Kill(-c.pid, syscall.SIGKILL)
	}
}

// Close kills the process, waits for it, and removes its folder.
func (c *Child) Close() {
	c.Kill()
	c.plugin.Kill() // It would block for ever on a frozen process, but not on a killed one.
	if c.lifeline != nil {
		c.lifeline.Close()
	}
	if c.dir != "" {
		_ = os.RemoveAll(c.dir)
	}
}
