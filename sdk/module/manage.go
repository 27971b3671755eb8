package module

import (
	"context"
	"time"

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

// Manage returns the management operations. They act for the caller that their context holds.
func (m *Module) Manage() manage.Client { return manage.Client{Call: m.call} }

func (m *Module) call(ctx context.Context, r manage.Request) (manage.Reply, error) {
	link, err := m.link()
	if err != nil {
		return manage.Reply{}, err
	}
	request, err := encodeRequest(ctx, r)
	if err != nil {
		return manage.Reply{}, err
	}
	if r.Operation != manage.Inject {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	answer, err := link.client.Manage(ctx, request)
	return decodeReply(ctx, answer, err)
}

// Pipeline opens one for the caller that ctx holds. It lasts until ctx is cancelled.
func (m *Module) Pipeline(ctx context.Context) (manage.Pipeline, error) {
	link, err := m.link()
	if err != nil {
		return nil, err
	}
	stream, err := link.client.ManageInOrder(ctx)
	if err != nil {
		return nil, unreachable(ctx, err)
	}
	return pipeline{ctx, stream}, nil
}

type pipeline struct {
	ctx    context.Context
	stream pb.Host_ManageInOrderClient
}

func (p pipeline) Send(r manage.Request) error {
	request, err := encodeRequest(p.ctx, r)
	if err != nil {
		return err
	}
	_ = p.stream.Send(request) // Receive tells why the stream has ended.
	return nil
}

func (p pipeline) Receive() (manage.Reply, error) {
	answer, err := p.stream.Recv()
	return decodeReply(p.ctx, answer, err)
}

func encodeRequest(ctx context.Context, r manage.Request) (*pb.ManageRequest, error) {
	if len(r.Body) > value.MaxWireSize+wire.MessageSize {
		return nil, fault.New(fault.PayloadTooLarge, "%d bytes are over the limit of %d for one call", len(r.Body), value.MaxWireSize)
	}
	request := &pb.ManageRequest{
		Operation: r.Operation.Name, Query: r.Query.Encode(), Body: r.Body, MoreFollows: r.MoreFollows,
		IfMatch: wire.Text(r.IfMatch), IfNoneMatch: wire.Text(r.IfNoneMatch), Caller: access.CallerOf(ctx).String(),
	}
	for _, argument := range r.Arguments {
		request.Arguments = append(request.Arguments, []byte(argument))
	}
	return request, nil
}

func decodeReply(ctx context.Context, answer *pb.ManageReply, err error) (manage.Reply, error) {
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
