package supervisor

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/wire"
)

// callingModule is the context key of the module that a call comes from.
type callingModule struct{}

// CallingModule returns the name of the module that a call comes from, or "" for the host's own program.
func CallingModule(ctx context.Context) string {
	m, viaModule := ctx.Value(callingModule{}).(*module)
	if !viaModule {
		return ""
	}
	return m.name()
}

// hostService answers one process's calls, and holds them to its role.
type hostService struct {
	pb.UnimplementedHostServer
	set    *Set
	module *module
	setup  *setup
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
		IfMatch: r.GetIfMatch(), IfNoneMatch: r.GetIfNoneMatch(), MoreFollows: r.GetMoreFollows(),
	}
	for _, argument := range r.GetArguments() {
		request.Arguments = append(request.Arguments, string(argument))
	}
	limited := limit(caller, h.setup.role)
	ctx = context.WithValue(access.WithCaller(ctx, limited), callingModule{}, h.module)
	reply, err := h.set.host.Manage(ctx, request)
	if err != nil && limited.String() != caller.String() {
		err = h.setup.explainRefusal(err)
	}
	return &pb.ManageReply{Error: wire.EncodeError(err), Json: reply.JSON, Etag: reply.ETag, Created: reply.Created}, nil
}

func (h hostService) ManageInOrder(stream pb.Host_ManageInOrderServer) error {
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		reply, _ := h.Manage(stream.Context(), request) // A failure is in the reply.
		err = stream.Send(reply)
		if err != nil || reply.GetError() != nil {
			return err
		}
	}
}

func (h hostService) Watch(stream pb.Host_WatchServer) error {
	if len(h.setup.role.Patterns) > 0 {
		stream = limitedWatch{stream, h.setup}
	}
	return h.set.host.Watch(stream)
}

func (h hostService) Follow(stream pb.Host_FollowServer) error {
	return h.set.host.Follow(h.setup.GetName(), h.setup.role.Patterns, stream)
}

func (h hostService) PublishCredentials(_ context.Context, valid *pb.Credentials) (*pb.Empty, error) {
	if !h.setup.GetGateway() {
		return nil, status.Error(codes.PermissionDenied, "only the gateway publishes credentials")
	}
	h.set.credentials.publish(valid)
	return &pb.Empty{}, nil
}

func (h hostService) WatchInstances(_ *pb.Empty, stream pb.Host_WatchInstancesServer) error {
	isOwn := func(typeName string) bool {
		return slices.ContainsFunc(h.setup.types, func(t capsule.Type) bool { return t.Name == typeName })
	}
	var sent *pb.Instances
	for {
		list := &pb.Instances{}
		changed := h.set.host.Instances(func(service, name, typeName string) {
			if isOwn(typeName) {
				list.Instances = append(list.Instances, &pb.Instance{Service: service, Name: name, Type: typeName})
			}
		})
		slices.SortFunc(list.Instances, func(a, b *pb.Instance) int {
			return cmp.Or(cmp.Compare(a.GetService(), b.GetService()), cmp.Compare(a.GetName(), b.GetName()))
		})
		if sent == nil || !proto.Equal(list, sent) {
			err := stream.Send(list)
			if err != nil {
				return err
			}
			sent = list
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}
