package module

import (
	"context"
	"fmt"
	"net"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/gateway"
	"github.com/sighost/sighost/sdk/x/wire"
)

// Gateway is the one module that serves the host's port for all others. It keeps running through a
// runtime restart. The host holds the port open, so clients wait through a crash instead of being refused.
type Gateway interface {
	// SetRoutes is called before Listen, and at each change. The table is in force when it returns.
	SetRoutes(gateway.Table)
	// Listen begins to serve in the background, after the OnStart hooks. An error refuses the start.
	Listen(ctx context.Context, port net.Listener) error
	// Reload reads files again, at the beginning of each runtime restart, even one that is then refused.
	Reload(ctx context.Context) error
}

// ServeGateway declares the module to be the gateway.
func (m *Module) ServeGateway(g Gateway) { m.gateway = g }

// PublishCredentials has every module close the upgraded connections of callers whose credential is
// not among the valid ones, and refuse such callers from now on. It is for the gateway only.
func (m *Module) PublishCredentials(ctx context.Context, valid []string) error {
	link, err := m.link()
	if err == nil {
		_, err = link.client.PublishCredentials(ctx, &pb.Credentials{Valid: valid})
	}
	return err
}

func (s *server) startGateway(ctx context.Context) error {
	select {
	case file := <-s.listener:
		defer file.Close()
		port, err := net.FileListener(file)
		if err != nil {
			return err
		}
		return s.module.gateway.Listen(ctx, port)
	case <-ctx.Done():
		return fmt.Errorf("the host sent no listening socket: %w", ctx.Err())
	}
}

func (s *server) SetRoutes(ctx context.Context, r *pb.RouteTable) (*pb.Empty, error) {
	if s.module.gateway == nil {
		return s.UnimplementedModuleServer.SetRoutes(ctx, r)
	}
	table := gateway.Table{Running: r.GetRunning()}
	for _, t := range r.GetTargets() {
		route, err := wire.DecodeRoute(t.GetRoute())
		if err != nil {
			return reply(err)
		}
		table.Targets = append(table.Targets, gateway.Target{Route: route, Module: t.GetModule(), Index: int(t.GetIndex()), Socket: t.GetSocket()})
	}
	s.module.gateway.SetRoutes(table)
	return reply(nil)
}

func (s *server) Reload(ctx context.Context, r *pb.Empty) (*pb.Empty, error) {
	if s.module.gateway == nil {
		return s.UnimplementedModuleServer.Reload(ctx, r)
	}
	return reply(s.module.gateway.Reload(ctx))
}
