package module

import (
	"context"
	"errors"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/lease"
)

// ErrNotActive is why a module does not connect or send while [Active] is false.
var ErrNotActive = errors.New("this host is not the active one of its cluster")

// hostLease is nil unless the host is one of a cluster. A process is one module of one host, so there is one.
var hostLease *lease.Lease

// Active reports whether the module may connect and send. That is always so on a single host. In a cluster
// it is so until the host's lease runs out, also if the host is frozen: another may be active after that.
// Ask from [Module.OnStart] on, right before each step that others can see.
func Active() bool { return hostLease == nil || hostLease.Held() }

// WhileActive waits until the host is [Active], and returns a context that ends with that, or with ctx.
func WhileActive(ctx context.Context) (context.Context, context.CancelFunc) {
	if hostLease == nil {
		return ctx, func() {}
	}
	return hostLease.While(ctx)
}

// AfterLease calls fn, on a goroutine of its own, once the host is not [Active]. cancel calls that off.
func AfterLease(fn func()) (cancel func()) {
	if hostLease == nil {
		return func() {}
	}
	return hostLease.After(fn)
}

// watchLease returns once the lease is known. It goes on until the process ends, since a module may
// send while it stops.
func (m *Module) watchLease(ctx context.Context, link *hostLink) error {
	hostLease = lease.New()
	stream, err := link.client.WatchLease(context.Background(), &pb.Empty{})
	if err == nil {
		err = receiveLease(stream)
	}
	if err != nil {
		return unreachable(ctx, err)
	}
	go func() {
		var err error
		for err == nil {
			err = receiveLease(stream)
		}
		link.broken.Store(new(unreachable(context.Background(), err)))
	}()
	return nil
}

func receiveLease(stream pb.Host_WatchLeaseClient) error {
	message, err := stream.Recv()
	hostLease.SetUnixNano(message.GetUntil())
	return err
}
