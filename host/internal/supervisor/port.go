package supervisor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/wire"
)

// port keeps the gateway's route table current.
type port struct {
	set     *Set
	gateway atomic.Pointer[process]
	running atomic.Bool
	mu      sync.Mutex // held from the making of a table until it is in force, so the newest comes last
}

// SetRunning tells the gateway whether to pass requests on, or to answer 503.
func (s *Set) SetRunning(running bool) {
	s.port.running.Store(running)
	s.port.publish()
}

// prepare gives a gateway that is about to start its routes and the listening socket.
func (pt *port) prepare(ctx context.Context, p *process) error {
	if !p.GetGateway() {
		return nil
	}
	pt.mu.Lock()
	defer pt.mu.Unlock()
	pt.gateway.Store(p)
	return errors.Join(pt.send(ctx, p), p.SendSocket(pt.set.host.Port))
}

func (pt *port) forget(p *process) { pt.gateway.CompareAndSwap(p, nil) }

// publish returns once the gateway has the routes as they are now. A gateway that does not take them
// is killed, and its successor gets them.
func (pt *port) publish() {
	pt.mu.Lock()
	defer pt.mu.Unlock()
	if p := pt.gateway.Load(); p != nil && pt.send(context.Background(), p) != nil && pt.gateway.Load() == p {
		p.Kill()
	}
}

func (pt *port) send(ctx context.Context, to *process) error {
	table := &pb.RouteTable{Running: pt.running.Load()}
	for _, m := range pt.set.modules {
		d, p := m.view()
		if p != nil {
			d = p.description
		}
		for i, route := range d.routes {
			target := &pb.RouteTarget{Route: wire.EncodeRoute(route), Module: m.spec.Name, Index: uint32(i)}
			if p != nil {
				target.Socket = p.routeSocket(route.Upgrade)
			}
			table.Targets = append(table.Targets, target)
		}
	}
	_, err := call(ctx, to, pt.set.options.HealthTimeout, to.Client.SetRoutes, table)
	return err
}
