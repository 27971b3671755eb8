package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sighost/sighost/host/internal/child"
	"github.com/sighost/sighost/host/internal/remote"
	"github.com/sighost/sighost/host/internal/sandbox"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/wire"
)

const (
	launchLimit = 5 * time.Second // for the handshake, and again for each of the next two calls
	startLimit  = 10 * time.Second
	stopLimit   = 5 * time.Second
	// exitLag is how much later than a broken connection a process's exit may be seen.
	exitLag = 200 * time.Millisecond
)

// The sockets in a process's private folder.
const (
	hostSocket    = "host"
	httpSocket    = "http"
	upgradeSocket = "upgrade"
)

func routeSocket(upgrade bool) string {
	if upgrade {
		return upgradeSocket
	}
	return httpSocket
}

// runner is the operating system's side of a process. See [child.Child].
type runner interface {
	Client() pb.ModuleClient
	PID() int
	Exited() <-chan struct{}
	Ending() string
	Kill()
	Close()

	Socket(name string) string
	HasSocket(name string) bool
	Listen(name string) (net.Listener, error)
	NameGateway(group int) error
	SendSocket(syscall.Conn) error
}

// process is one launch of a module.
type process struct {
	runner
	*setup
	output     *child.Output
	confinedTo *sandbox.Policy            // nil for no sandbox
	hostServer *grpc.Server               // set by start
	files      atomic.Pointer[fileHashes] // as it last read them
	grants     sandbox.Grants
}

// launch runs a setup's binary, and has it describe itself. The process gets a copy of the setup, with
// that description. If name is not empty, the module must have it.
func (s *Set) launch(ctx context.Context, from *setup, name string) (*process, error) {
	policy, err := from.confinement()
	if err != nil {
		return nil, err
	}
	own := *from
	p := &process{setup: &own, output: child.NewOutput(s.log.ResetNamed(from.GetName())), confinedTo: policy, grants: policy.Grants()}
	launching, cancel := context.WithTimeout(ctx, launchLimit)
	defer cancel()
	p.runner, err = s.run(launching, child.Command{Binary: from.binary, Sandbox: policy, MaxMemory: from.spec.MaxMemory, Output: p.output})
	if err != nil {
		return nil, err
	}
	if err := p.describe(ctx, name); err != nil {
		p.close()
		return nil, err
	}
	p.output.SetLogger(s.log.ResetNamed(p.GetName()))
	return p, nil
}

func (p *process) describe(ctx context.Context, name string) error {
	raw, err := call(ctx, p, launchLimit, p.Client().Describe, &pb.Empty{})
	if err != nil {
		return err
	}
	p.description, err = parseDescription(raw)
	if err != nil {
		return err
	}
	if name != "" && p.GetName() != name {
		return fmt.Errorf("%s is the module %s", p.binary.Path(), p.GetName())
	}
	return nil
}

// launchFromDisk runs the binary that a spec names now. The caller closes the process's binary.
func (s *Set) launchFromDisk(ctx context.Context, spec Spec, options *Options, name string) (*process, error) {
	fresh, err := openBinary(spec, options)
	if err != nil {
		return nil, err
	}
	p, err := s.launch(ctx, fresh, name)
	if err != nil {
		fresh.binary.Close()
	}
	return p, err
}

// configure gives a process its resolved settings. A sandbox cannot be widened, so a process whose
// description calls for more paths is exchanged for a new one. After an error the process is gone.
func (s *Set) configure(ctx context.Context, p *process) (*process, error) {
	policy, err := p.confinement()
	if err != nil {
		p.close()
		return nil, err
	}
	if !policy.Equal(p.confinedTo) {
		p.close()
		p, err = s.launch(ctx, p.setup, p.GetName())
		if err != nil {
			return nil, err
		}
	}
	p.files.Store(new(p.readFiles()))
	p.output.SetSecrets(p.secrets)
	_, err = call(ctx, p, launchLimit, p.Client().Configure, &pb.ConfigureRequest{Settings: p.settings})
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// call makes one call within a limit, and words its failure for the operator.
func call[Request, Reply any](ctx context.Context, p *process, limit time.Duration,
	method func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request,
) (Reply, error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	reply, err := method(limited, request)
	code := status.Code(err)
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case code == codes.DeadlineExceeded || limited.Err() != nil:
		return reply, p.output.Quote(fmt.Errorf("it did not answer within %v", limit))
	case code == codes.Unimplemented:
		return reply, fmt.Errorf("%w: %s", errors.ErrUnsupported, p.output.Clean(status.Convert(err).Message()))
	case code == codes.Unavailable:
		select {
		case <-p.Exited():
			return reply, p.exitError()
		case <-time.After(exitLag):
		}
	}
	return reply, errors.New(p.output.Clean(status.Convert(err).Message()))
}

func (p *process) remote() *remote.Process {
	return &remote.Process{Client: p.Client(), Types: p.types, Clean: p.output.Clean, Features: p.GetFeatures()}
}

func (p *process) exitError() error { return p.output.Quote(fmt.Errorf("it ended (%s)", p.Ending())) }

// start serves the host's side to the process, and starts the module.
func (p *process) start(ctx context.Context, host hostService) error {
	stateDir, err := p.stateDir()
	if err != nil {
		return err
	}
	listener, err := p.Listen(hostSocket)
	if err != nil {
		return err
	}
	p.hostServer = grpc.NewServer(wire.ServerOptions()...)
	pb.RegisterHostServer(p.hostServer, host)
	go func() { _ = p.hostServer.Serve(listener) }() // close ends it.

	_, err = call(ctx, p, startLimit, p.Client().Start, &pb.StartRequest{
		HostSocket: p.Socket(hostSocket), HttpSocket: p.Socket(httpSocket), UpgradeSocket: p.Socket(upgradeSocket),
		StateDir: stateDir, ProjectId: host.set.host.ProjectID, Clustered: host.set.host.Lease != nil,
	})
	if err != nil {
		return err
	}
	return p.checkSockets()
}

// errOutdated marks a process that is sound, but has lost something that a new one would have.
var errOutdated = errors.New("it needs a new process")

// checkSockets notices a cleaner of temporary files. Open connections would outlive it, new ones not.
func (p *process) checkSockets() error {
	names := []string{hostSocket}
	for _, upgrade := range []bool{false, true} {
		if p.hasRoutes(upgrade) {
			names = append(names, routeSocket(upgrade))
		}
	}
	for _, name := range names {
		if !p.HasSocket(name) {
			return fmt.Errorf("%w: its socket is not there: %s", errOutdated, p.Socket(name))
		}
	}
	return nil
}

// stop gives the module its time to flush, and then closes it.
func (p *process) stop() error {
	defer p.close()
	_, err := call(context.Background(), p, stopLimit, p.Client().Stop, &pb.Empty{})
	return err
}

// close kills the process. Its taps and its calls to the host end with its connection.
func (p *process) close() {
	p.Close()
	if p.hostServer != nil {
		p.hostServer.Stop()
	}
}

// inspectionMemory is far more than a module needs to describe itself.
const inspectionMemory = 1 << 30

// Inspect has a binary that is not trusted describe itself: in a sandbox, and without a network port.
// gaps says what this system could not enforce.
func Inspect(ctx context.Context, path string) (d *pb.Description, gaps string, err error) {
	u, err := openBinary(Spec{Path: path, Sandbox: true, MaxMemory: inspectionMemory}, new(Options))
	if err != nil {
		return nil, "", err
	}
	defer u.binary.Close()
	u.policy.NoTCP = true
	p, err := New(hclog.NewNullLogger()).launch(ctx, u, "")
	if err != nil {
		return nil, "", err
	}
	defer p.close()
	return p.Description, u.policy.Gaps(), nil
}
