package supervisor

import (
	"errors"
	"fmt"
	"slices"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/x/wire"
)

// Cluster is what the settings of the module that keeps a shared log say. It is zero on a single host.
type Cluster struct{ Name, Host string }

func (u *setup) keepsSharedLog() bool { return slices.Contains(u.GetFeatures(), wire.FeatureSharedLog) }

// Cluster refuses a module that may not have all of the state, and one that the host could run without.
func (pl *Plan) Cluster() (cluster Cluster, err error) {
	for _, st := range pl.steps {
		u := st.after
		switch {
		case u.spec.Optional && (u.keepsSharedLog() || u.GetName() == "cluster"):
			return cluster, fmt.Errorf("the module %s cannot be optional: without it, this host would run beside the active one", u.GetName())
		case !u.keepsSharedLog():
		case cluster.Name != "":
			return cluster, fmt.Errorf("the module %s keeps a cluster's log, and so does another; leave one of them out", u.GetName())
		case u.role.Require(access.Admin) != nil:
			return cluster, fmt.Errorf(`the module %s would get all of the state; if you trust it, add "role": "admin" to its entry`, u.GetName())
		case u.settings["name"] == "":
			return cluster, fmt.Errorf("the cluster has no name; add --set %s.name=NAME", u.GetName())
		default:
			cluster = Cluster{Name: u.settings["name"], Host: u.settings["host"]}
		}
	}
	return cluster, nil
}

// SharedLog returns the process that keeps the cluster's log.
func (s *Set) SharedLog() (pb.ModuleClient, error) {
	if m := s.find((*setup).keepsSharedLog); m != nil {
		if _, p := m.view(); p != nil {
			return p.Client(), nil
		}
	}
	return nil, errors.New("its module is not running")
}

func (h hostService) WatchLease(_ *pb.Empty, stream pb.Host_WatchLeaseServer) error {
	if h.set.host.Lease == nil {
		return errors.New("the host is not one of a cluster")
	}
	for {
		until, changed := h.set.host.Lease.UnixNano()
		if err := stream.Send(&pb.Lease{Until: until}); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}
