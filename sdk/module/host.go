package module

import (
	"context"
	"math"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/wire"
)

// hostLink is the module's connection to the host, made at its first use.
type hostLink struct {
	client pb.HostClient
	taps   *taps
	broken atomic.Pointer[error] // why this process can no longer do its job
}

func dialHost(socket string) (*hostLink, error) {
	conn, err := grpc.NewClient("passthrough:host", append(wire.DialOptions(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}))...)
	if err != nil {
		return nil, err
	}
	link := &hostLink{client: pb.NewHostClient(conn)}
	link.taps = newTaps(link)
	return link, nil
}

func (m *Module) link() (*hostLink, error) {
	if link := m.host.Load(); link != nil {
		return link, nil
	}
	return nil, fault.New(fault.Unavailable, "the module has not started; call the host from OnStart or later")
}

func (l *hostLink) check(ctx context.Context) error {
	if err := l.broken.Load(); err != nil {
		return *err
	}
	return l.taps.check(ctx)
}
