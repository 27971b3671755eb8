package supervisor

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/wire"
)

// callingModule is the context key of the module that a call comes from.
type callingModule struct{}

// hostService answers one module's calls.
type hostService struct {
	pb.UnimplementedHostServer
	set    *Set
	module *module
}

func (h hostService) Manage(ctx context.Context, r *pb.ManageRequest) (*pb.ManageReply, error) {
	caller, err := wire.DecodeCaller(r.GetCaller())
	if err != nil {
		return &pb.ManageReply{Error: wire.EncodeError(err)}, nil
	}
	query, err := manage.ParseQuery(r.GetQuery())
	if err != nil {
		return &pb.ManageReply{Error: wire.EncodeError(err)}, nil
	}
	request := manage.Request{
		Operation: manage.Operation{Name: r.GetOperation()}, Query: query, Body: r.GetBody(),
		IfMatch: r.GetIfMatch(), IfNoneMatch: r.GetIfNoneMatch(),
	}
	for _, argument := range r.GetArguments() {
		request.Arguments = append(request.Arguments, string(argument))
	}
	reply, err := h.set.host.Manage(context.WithValue(access.WithCaller(ctx, caller), callingModule{}, h.module), request)
	return &pb.ManageReply{Error: wire.EncodeError(err), Json: reply.JSON, Etag: reply.ETag, Created: reply.Created}, nil
}

func (h hostService) Watch(stream pb.Host_WatchServer) error { return h.set.host.Watch(stream) }

func (h hostService) PublishCredentials(_ context.Context, valid *pb.Credentials) (*pb.Empty, error) {
	if d, _ := h.module.view(); !d.GetGateway() {
		return nil, status.Error(codes.PermissionDenied, "only the gateway publishes credentials")
	}
	h.set.credentials.publish(valid)
	return &pb.Empty{}, nil
}
