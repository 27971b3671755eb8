package module

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sighost/sighost/sdk/x/gateway"
	"github.com/sighost/sighost/sdk/x/wire"
)

// Serve hands the process to the host, which ends it: clean up in [Module.OnStop], not after Serve.
// Run by hand, the program says what it is and exits.
func (m *Module) Serve() {
	if os.Getenv(wire.Handshake.MagicCookieKey) != wire.Handshake.MagicCookieValue {
		m.introduce()
		os.Exit(1)
	}
	lifeline, err := gateway.AdoptSocket(wire.LifelineDescriptor)
	if err != nil {
		m.log.Error("there is no lifeline to the host", "error", err)
		os.Exit(1)
	}
	peers, err := newHostOnly(lifeline)
	if err != nil {
		m.log.Error("cannot tell which process is the host", "error", err)
		os.Exit(1)
	}
	m.hostPID = peers.hostPID
	// A log line to a dead host must not end the process before the lifeline has ended its children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	s := &server{module: m, dial: dialHost, stdout: os.Stdout, stderr: os.Stderr, listener: make(chan *os.File, 1)}
	go holdLifeline(lifeline, s.listener)

	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: wire.Handshake,
		Plugins:         wire.Plugins(s),
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, JSONFormat: true}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			options = append(options, grpc.Creds(peers))
			options = append(options, grpc.MaxRecvMsgSize(wire.MaxSpecSize))
			return grpc.NewServer(append(options, wire.ServerOptions()...)...)
		},
	})
}

func (m *Module) introduce() {
	fmt.Fprintf(os.Stderr, "This is the sighost module %s %s. The host runs it:\n\n  sighost --module %s\n",
		m.info.Name, m.info.Version, os.Args[0])
	if len(m.settings) > 0 {
		fmt.Fprintln(os.Stderr, "\nSettings:")
	}
	for _, s := range m.settings {
		fmt.Fprintf(os.Stderr, "  --set %s.%s=…\n      %s\n", m.info.Name, s.name, s.description)
	}
}

// holdLifeline passes on the listening socket, if the host sends one. When the host is gone it
// ends this process and all that it has started.
func holdLifeline(lifeline *net.UnixConn, listener chan<- *os.File) {
	for {
		socket, err := gateway.ReceiveSocket(lifeline, make([]byte, 1))
		if err != nil {
			break
		}
		listener <- socket
	}
	_ = os.RemoveAll(os.Getenv(plugin.EnvUnixSocketDir))
	_ = syscall.Kill(0, syscall.SIGKILL)
}

// listenForGateway listens on a socket that only the gateway may use, since whoever sends a request
// also says who the caller is.
func listenForGateway(socket string) (gateway.GroupListener, error) {
	link := filepath.Join(filepath.Dir(socket), gateway.GroupLink)
	return gateway.ListenForGroup(socket, func(group int) bool {
		wanted, err := os.Readlink(link)
		if errors.Is(err, fs.ErrNotExist) {
			return true // The protocol lets a host leave the gateway unnamed.
		}
		return wanted == strconv.Itoa(group)
	})
}

// hostOnly makes a gRPC server hang up on every process but the host.
type hostOnly struct {
	credentials.TransportCredentials
	hostPID int
}

// newHostOnly knows the host as the process that made the lifeline.
func newHostOnly(lifeline net.Conn) (hostOnly, error) {
	pid, err := gateway.PeerPID(lifeline)
	return hostOnly{insecure.NewCredentials(), pid}, err
}

func (h hostOnly) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	pid, err := gateway.PeerPID(conn)
	if err != nil {
		return nil, nil, err
	}
	if pid != h.hostPID {
		return nil, nil, errors.New("the peer is not the host")
	}
	return h.TransportCredentials.ServerHandshake(conn)
}
