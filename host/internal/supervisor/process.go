package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sighost/sighost/host/internal/child"
	"github.com/sighost/sighost/host/internal/remote"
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

// process is one launch of a module.
type process struct {
	*child.Child
	*description
	hostServer *grpc.Server // set by start
}

// launch runs a module's binary as it is on disk now, and has it describe itself.
func (s *Set) launch(ctx context.Context, spec Spec) (*process, error) {
	path, err := spec.locate(s.options.Dirs)
	var pin string
	if err == nil && spec.Pin != nil {
		pin, err = spec.Pin()
	}
	if err != nil {
		return nil, err
	}
	launching, cancel := context.WithTimeout(ctx, launchLimit)
	defer cancel()
	p := new(process)
	if p.Child, err = child.Launch(launching, path, pin, s.options.Log.ResetNamed(spec.label())); err != nil {
		return nil, err
	}
	raw, err := call(ctx, p, launchLimit, p.Client.Describe, &pb.Empty{})
	if err == nil {
		p.description, err = parseDescription(raw)
	}
	if err == nil && spec.Name != "" && p.GetName() != spec.Name {
		err = fmt.Errorf("%s is the module %s", path, p.GetName())
	}
	if err != nil {
		p.close()
		return nil, err
	}
	p.Output.SetLogger(s.options.Log.ResetNamed(p.GetName()))
	return p, nil
}

func (s *Set) configure(ctx context.Context, spec Spec, p *process) error {
	settings, secrets, err := spec.resolveSettings(p.Description, s.options.Settings[p.GetName()])
	if err != nil {
		return err
	}
	p.Output.SetSecrets(secrets)
	_, err = call(ctx, p, launchLimit, p.Client.Configure, &pb.ConfigureRequest{Settings: settings})
	return err
}

// call makes one call within a limit, and words its failure for the operator.
func call[Request, Reply any](ctx context.Context, p *process, limit time.Duration,
	method func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request,
) (Reply, error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	reply, err := method(limited, request)
	switch code := status.Code(err); {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case code == codes.DeadlineExceeded || limited.Err() != nil:
		return reply, p.Output.Quote(fmt.Errorf("it did not answer within %v", limit))
	case code == codes.Unimplemented:
		return reply, fmt.Errorf("%w: %s", errors.ErrUnsupported, p.Output.Clean(status.Convert(err).Message()))
	case code == codes.Unavailable:
		select {
		case <-p.Exited():
			return reply, p.exitError()
		case <-time.After(exitLag):
		}
	}
	return reply, errors.New(p.Output.Clean(status.Convert(err).Message()))
}

func (p *process) remote() *remote.Process {
	return &remote.Process{Client: p.Client, Types: p.types, Clean: p.Output.Clean, Features: p.GetFeatures()}
}

func (p *process) exitError() error { return p.Output.Quote(fmt.Errorf("it ended (%s)", p.Ending())) }

func (p *process) hostSocket() string { return filepath.Join(p.Dir(), "host") }

func (p *process) routeSocket(upgrade bool) string {
	if upgrade {
		return filepath.Join(p.Dir(), "upgrade")
	}
	return filepath.Join(p.Dir(), "http")
}

// start serves the host's side to the process, and starts the module.
func (p *process) start(ctx context.Context, host hostService) error {
	request := &pb.StartRequest{
		HostSocket: p.hostSocket(), HttpSocket: p.routeSocket(false), UpgradeSocket: p.routeSocket(true),
		ProjectId: host.set.host.ProjectID,
	}
	if p.GetKeepsFiles() || p.GetMayKeepFiles() {
		dir, err := host.set.host.StateDir(p.GetName())
		if err != nil && p.GetKeepsFiles() {
			return fmt.Errorf("it keeps files, but %w", err)
		}
		request.StateDir = dir
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", p.hostSocket())
	if err != nil {
		return err
	}
	p.hostServer = grpc.NewServer(wire.ServerOptions()...)
	pb.RegisterHostServer(p.hostServer, host)
	go func() { _ = p.hostServer.Serve(listener) }() // close ends it.

	if _, err = call(ctx, p, startLimit, p.Client.Start, request); err != nil {
		return err
	}
	return p.checkSockets()
}

var errSocketGone = errors.New("its socket is not there")

// checkSockets notices a cleaner of temporary files. Open connections would outlive it, new ones not.
func (p *process) checkSockets() error {
	paths := []string{p.hostSocket()}
	for _, upgrade := range []bool{false, true} {
		if p.hasRoutes(upgrade) {
			paths = append(paths, p.routeSocket(upgrade))
		}
	}
	for _, path := range paths {
		if _, err := os.Lstat(path); err != nil {
			return fmt.Errorf("%w: %w", errSocketGone, err)
		}
	}
	return nil
}

// stop gives the module its time to flush, and then closes it.
func (p *process) stop() error {
	defer p.close()
	_, err := call(context.Background(), p, stopLimit, p.Client.Stop, &pb.Empty{})
	return err
}

// close kills the process. Its taps and its calls to the host end with its connection.
func (p *process) close() {
	p.Close()
	if p.hostServer != nil {
		p.hostServer.Stop()
	}
}
