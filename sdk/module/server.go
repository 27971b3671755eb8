package module

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/gateway"
	"github.com/sighost/sighost/sdk/x/wire"
)

// A stop has 5 s in all. These are the shares of its steps; the hooks get what is left.
const (
	instancesStopLimit = time.Second
	tapsStopLimit      = 2500 * time.Millisecond
	requestsStopLimit  = 500 * time.Millisecond
)

// server answers the host's calls.
type server struct {
	pb.UnimplementedModuleServer
	module         *Module
	dial           func(socket string) (*hostLink, error)
	stdout, stderr *os.File
	listener       chan *os.File
	httpServers    []*http.Server
}

func reply(err error) (*pb.Empty, error) {
	if err != nil {
		return nil, refusal(err)
	}
	return &pb.Empty{}, nil
}

func refusal(err error) error { return status.Error(codes.FailedPrecondition, wire.Text(err.Error())) }

// endingSooner takes the margin off ctx's deadline, but at most a quarter of the time that is left.
func endingSooner(ctx context.Context, margin time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(ctx, deadline.Add(-min(margin, time.Until(deadline)/4)))
	}
	return context.WithCancel(ctx)
}

func (s *server) Describe(context.Context, *pb.Empty) (*pb.Description, error) {
	// go-plugin has put its own pipes here, which would lose the last words of a crash.
	os.Stdout, os.Stderr = s.stdout, s.stderr

	m := s.module
	if err := errors.Join(m.mistakes...); err != nil {
		return nil, refusal(err)
	}
	d := &pb.Description{
		Name: m.info.Name, Version: m.info.Version, Needs: m.info.Needs, After: m.info.After,
		Gateway: m.gateway != nil, KeepsFiles: m.info.KeepsFiles, MayKeepFiles: m.info.MayKeepFiles, Role: string(m.info.Role),
		Features: []string{wire.FeatureGaps, wire.FeatureTime, wire.FeatureEdits, wire.FeatureConstants},
	}
	if m.gateway != nil {
		d.Features = append(d.Features, gateway.FeatureOperator)
	}
	if m.sharedLog != nil {
		d.Features = append(d.Features, wire.FeatureSharedLog)
	}
	for _, setting := range m.settings {
		d.Settings = append(d.Settings, setting.describe())
	}
	for _, r := range m.routes {
		d.Routes = append(d.Routes, wire.EncodeRoute(r.Route))
	}
	for _, t := range m.capsules {
		d.Capsules = append(d.Capsules, wire.EncodeType(t))
	}
	return d, nil
}

func (s *server) Configure(_ context.Context, r *pb.ConfigureRequest) (*pb.Empty, error) {
	return reply(s.module.configure(r.GetSettings()))
}

func (s *server) Start(ctx context.Context, r *pb.StartRequest) (*pb.Empty, error) {
	m := s.module
	link, err := s.dial(r.GetHostSocket())
	if err != nil {
		return reply(err)
	}
	m.start.Store(r)
	m.host.Store(link)
	if r.GetClustered() {
		if err := m.watchLease(ctx, link); err != nil {
			return reply(err)
		}
	}
	for _, hook := range m.onStart {
		if err := hook(ctx); err != nil {
			return reply(err)
		}
	}
	if m.gateway != nil {
		return reply(s.startGateway(ctx))
	}
	s.httpServers, err = m.serveRoutes(r.GetHttpSocket(), r.GetUpgradeSocket())
	return reply(err)
}

func (s *server) Health(ctx context.Context, _ *pb.Empty) (*pb.HealthReply, error) {
	m := s.module
	ctx, cancel := endingSooner(ctx, 100*time.Millisecond) // So that the reason reaches the host.
	defer cancel()
	builtIn := []func(context.Context) error{m.host.Load().check, m.instances.check}
	for _, check := range append(builtIn, m.onHealth...) {
		if err := check(ctx); err != nil {
			return nil, refusal(err)
		}
	}
	reply := &pb.HealthReply{Status: wire.Text(m.status())}
	if problem := m.problem(); problem != nil {
		reply.Problem = wire.Text(problem.Error())
	}
	return reply, nil
}

func (s *server) Stop(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	m := s.module
	m.instances.stop()
	flushed := m.host.Load().taps.flush()
	if !flushed {
		m.log.Warn("the taps' handlers were too far behind to get the last signals")
	}
	m.cancel()

	hookCtx, cancelHooks := endingSooner(ctx, requestsStopLimit*3/2)
	defer cancelHooks()
	for _, hook := range slices.Backward(m.onStop) {
		hook(hookCtx)
	}
	ctx, cancel := context.WithTimeout(ctx, requestsStopLimit)
	defer cancel()
	for _, httpServer := range s.httpServers {
		_ = httpServer.Shutdown(ctx) // What is still open ends with the process.
	}
	m.upgrades.end(ctx)
	m.workers.Wait()
	return reply(nil)
}

func (s *server) Metrics(context.Context, *pb.Empty) (*pb.MetricsReply, error) {
	return &pb.MetricsReply{Metrics: s.module.readMetrics()}, nil
}

func (s *server) KeepCredentials(_ context.Context, r *pb.Credentials) (*pb.Empty, error) {
	s.module.upgrades.keep(r.GetValid())
	return reply(nil)
}
