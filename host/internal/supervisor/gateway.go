package supervisor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/x/gateway"
	"github.com/sighost/sighost/sdk/x/wire"
)

// port keeps the gateway's route table current, and tells the modules with routes who the gateway is.
type port struct {
	set     *Set
	gateway atomic.Pointer[process]
	running atomic.Bool
	mu      sync.Mutex // held from the making of a table until it is in force, so the newest comes last

	naming       sync.Mutex // guards what follows; never held over a call to a module
	gatewayGroup int
	routed       []*process
}

// SetRunning tells the gateway whether to pass requests on, or to answer 503.
func (s *Set) SetRunning(running bool) {
	s.port.running.Store(running)
	s.port.publish()
}

// prepare is for a process that is about to start. A gateway gets its routes and the listening socket.
func (pt *port) prepare(ctx context.Context, p *process) error {
	if err := pt.nameGateway(p); err != nil {
		return err
	}
	if !p.GetGateway() {
		return nil
	}
	pt.mu.Lock()
	defer pt.mu.Unlock()
	pt.gateway.Store(p)
	return errors.Join(pt.send(ctx, p), p.SendSocket(pt.set.host.Port))
}

func (pt *port) nameGateway(p *process) error {
	pt.naming.Lock()
	defer pt.naming.Unlock()
	if p.GetGateway() {
		pt.gatewayGroup = p.PID()
		for _, other := range pt.routed {
			_ = other.NameGateway(pt.gatewayGroup) // Its health check notices a folder that is gone.
		}
	}
	if len(p.routes) == 0 {
		return nil
	}
	pt.routed = append(pt.routed, p)
	return p.NameGateway(pt.gatewayGroup)
}

func (pt *port) forget(p *process) {
	pt.gateway.CompareAndSwap(p, nil)
	pt.naming.Lock()
	defer pt.naming.Unlock()
	pt.routed = slices.DeleteFunc(pt.routed, func(other *process) bool { return other == p })
}

// publish returns once the gateway has the routes as they are now. A gateway that does not take them
// is killed, and its successor gets them.
func (pt *port) publish() {
	pt.mu.Lock()
	defer pt.mu.Unlock()
	p := pt.gateway.Load()
	if p == nil {
		return
	}
	err := pt.send(context.Background(), p)
	if err != nil && pt.gateway.Load() == p {
		p.Kill()
	}
}

func (pt *port) send(ctx context.Context, to *process) error {
	table := &pb.RouteTable{Running: pt.running.Load()}
	for _, m := range pt.set.list() {
		current, p := m.view()
		for i, route := range current.routes {
			if route.Role == access.Operator && !slices.Contains(to.GetFeatures(), gateway.FeatureOperator) {
				route.Role = access.Admin // Such a gateway has no operators, and would refuse the table.
			}
			target := &pb.RouteTarget{Route: wire.EncodeRoute(route), Module: current.GetName(), Index: uint32(i)}
			if p != nil {
				target.Socket = p.Socket(routeSocket(route.Upgrade))
			}
			table.Targets = append(table.Targets, target)
		}
	}
	_, err := call(ctx, to, pt.set.healthTimeout(), to.Client().SetRoutes, table)
	return err
}

// credentials tells the modules that hold clients' sockets which tokens are still valid.
type credentials struct {
	set   *Set
	mu    sync.Mutex
	valid *pb.Credentials // nil until the gateway has said
}

// publish kills a module that does not take the news, since it would go on serving a revoked token.
func (c *credentials) publish(valid *pb.Credentials) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.valid = valid
	var calls sync.WaitGroup
	for _, m := range c.set.list() {
		if _, p := m.view(); p != nil {
			calls.Go(func() {
				err := c.tell(context.Background(), p)
				if err != nil {
					p.Kill()
				}
			})
		}
	}
	calls.Wait()
}

// admit tells a process that has just started, and has it listed before any further news.
func (c *credentials) admit(ctx context.Context, p *process, list func()) error {
	if p.hasRoutes(true) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if err := c.tell(ctx, p); err != nil {
			return err
		}
	}
	list()
	return nil
}

func (c *credentials) tell(ctx context.Context, p *process) error {
	if c.valid == nil || !p.hasRoutes(true) {
		return nil
	}
	_, err := call(ctx, p, c.set.healthTimeout(), p.Client().KeepCredentials, c.valid)
	return err
}
