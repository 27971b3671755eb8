package module

import (
	"context"

	pb "github.com/sighost/sighost/proto"
)

// Instance is an instance of one of the module's capsule types.
type Instance struct{ Service, Name, Type string }

// WatchInstances tells changed of all of the module's instances in the project, by service and name: once
// before it returns, and again at each change. A service that runs has those that it runs or is being
// changed to, and any other those of its file. So an instance that has ended and is still listed will be back.
//
// It is for a module whose instances share something that outlasts them, such as a broker session. Call it
// from [Module.OnStart]. The calls of changed come one at a time.
func (m *Module) WatchInstances(ctx context.Context, changed func([]Instance)) error {
	link, err := m.link()
	if err != nil {
		return err
	}
	watching, cancel := context.WithCancel(m.ctx)
	stopLimit := context.AfterFunc(ctx, cancel)
	defer stopLimit()
	stream, err := link.client.WatchInstances(watching, &pb.Empty{})
	if err == nil {
		err = receiveInstances(stream, changed)
	}
	if err != nil {
		cancel()
		return unreachable(ctx, err)
	}
	m.Go(func(ctx context.Context) {
		defer cancel()
		var err error
		for err == nil {
			err = receiveInstances(stream, changed)
		}
		if ctx.Err() == nil {
			link.broken.Store(new(unreachable(ctx, err)))
		}
	})
	return nil
}

func receiveInstances(stream pb.Host_WatchInstancesClient, changed func([]Instance)) error {
	message, err := stream.Recv()
	if err != nil {
		return err
	}
	var instances []Instance
	for _, in := range message.GetInstances() {
		instances = append(instances, Instance{Service: in.GetService(), Name: in.GetName(), Type: in.GetType()})
	}
	changed(instances)
	return nil
}
