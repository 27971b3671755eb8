package module

import (
	"context"
	"math"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wire"
)

// callTimeout bounds every call to the host but an injection, which waits for room.
const callTimeout = 30 * time.Second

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

// Manage returns the management operations. They act for the caller that their context holds.
func (m *Module) Manage() manage.Client { return manage.Client{Call: m.call} }

func (m *Module) call(ctx context.Context, r manage.Request) (manage.Reply, error) {
	link, err := m.link()
	if err != nil {
		return manage.Reply{}, err
	}
	if len(r.Body) > value.MaxWireSize+wire.MessageSize {
		return manage.Reply{}, fault.New(fault.PayloadTooLarge, "%d bytes are over the limit of %d for one call", len(r.Body), value.MaxWireSize)
	}
	if r.Operation != manage.Inject {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	request := &pb.ManageRequest{
		Operation: r.Operation.Name, Query: r.Query.Encode(), Body: r.Body, MoreFollows: r.MoreFollows,
		IfMatch: wire.Text(r.IfMatch), IfNoneMatch: wire.Text(r.IfNoneMatch), Caller: access.CallerOf(ctx).String(),
	}
	for _, argument := range r.Arguments {
		request.Arguments = append(request.Arguments, []byte(argument))
	}
	answer, err := link.client.Manage(ctx, request)
	if err != nil {
		return manage.Reply{}, unreachable(ctx, err)
	}
	return manage.Reply{JSON: answer.GetJson(), ETag: answer.GetEtag(), Created: answer.GetCreated()}, wire.DecodeError(answer.GetError())
}

func unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fault.New(fault.Unavailable, "the host did not answer: %s", status.Convert(err).Message())
}
