package supervisor

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
)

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
