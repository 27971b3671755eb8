package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sighost/sighost/host/internal/alarms"
	"github.com/sighost/sighost/host/internal/cluster"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/sdk/base/backoff"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/lease"
)

// A runtime of a cluster stands by, and may then take over. There is no way back: one that has lost the lead
// holds state that was never committed, so it stops, and a new runtime starts over on the same port.

const (
	// settleLimit is how long a start waits to learn the host's role.
	settleLimit = 3 * time.Second
	// listInterval is how often, at most, a standby reads the alarm list anew.
	listInterval = 200 * time.Millisecond
)

// member is a runtime's part in a cluster.
type member struct {
	supervisor.Cluster
	lease       *lease.Lease
	node        *cluster.Node
	listChanged wake.Bell

	leave   context.CancelFunc
	workers sync.WaitGroup
	// over is closed once the runtime must start over, and cause then says why.
	over  chan struct{}
	cause error

	// These are guarded by the runtime's turn.
	noAutoStart bool
	active      bool
}

// newMember returns nil for a single host.
func newMember(settings supervisor.Cluster) *member {
	if settings.Name == "" {
		return nil
	}
	return &member{Cluster: settings, lease: lease.New(), listChanged: wake.New(), leave: func() {}, over: make(chan struct{})}
}

// prepareNode comes before the modules start, since they ask for the host's role.
func (r *runtime) prepareNode() {
	name, _ := os.Hostname() // The port still tells hosts apart.
	if r.port != nil {
		name = fmt.Sprintf("%s:%d", name, r.port.Addr().(*net.TCPAddr).Port)
	}
	r.member.node = cluster.New(cluster.Options{
		Log: r.modules.SharedLog, Store: r.services.Store(), Lease: r.member.lease, Followed: r.followed,
		Host: cmp.Or(r.member.Host, name), ProjectID: r.projectID, Logger: r.log.With("cluster", r.member.Name),
	})
}

// join begins to stand by.
func (r *runtime) join() {
	m := r.member
	ctx, leave := context.WithCancel(context.Background())
	m.leave = leave
	m.workers.Go(func() {
		defer close(m.over)
		m.cause = r.standByAndLead(ctx)
	})
}

func (r *runtime) standByAndLead(ctx context.Context) error {
	following, endFollowing := context.WithCancel(ctx)
	var listing sync.WaitGroup
	listing.Go(func() { r.followAlarms(following) })
	leader, err := r.member.node.StandBy(ctx)
	endFollowing()
	listing.Wait()
	if err != nil {
		return err
	}

	defer context.AfterFunc(r.life, leader.Hurry)()
	r.member.workers.Go(func() {
		select {
		case r.turn <- struct{}{}:
			defer r.endTurn()
			r.takeOver(ctx, leader)
		case <-ctx.Done():
		}
	})
	return leader.Lead(ctx)
}

func (r *runtime) followed(changed map[state.Key]bool) {
	for key := range changed {
		switch {
		case key.Service == state.Followers:
			r.taps.Bound(key)
		case key == alarms.Table:
			r.member.listChanged.Ring()
		}
	}
}

// followAlarms spends at most a tenth of its time on a long list.
func (r *runtime) followAlarms(ctx context.Context) {
	for {
		select {
		case <-r.member.listChanged:
		case <-ctx.Done():
			return
		}
		began := time.Now()
		if err := r.alarms.Reload(r.services); err != nil {
			r.log.Error("cannot follow the alarm list", "error", err)
		}
		wake.Sleep(ctx, max(listInterval, 9*time.Since(began)), nil)
	}
}

// takeOver starts the services as after a crash or a stop of this host. It needs the turn.
func (r *runtime) takeOver(ctx context.Context, leader *cluster.Leader) {
	if err := r.services.TakeOver(leader.Founds); err != nil {
		r.log.Error("the project as it was last applied cannot run on this host; going on with this host's own files", "error", err)
	}
	if err := r.alarms.Reload(r.services); err != nil {
		r.log.Error("cannot take over", "error", err)
		r.shutdown()
		return
	}
	err := leader.Act()
	if err == nil {
		r.taps.TellOutage()
		err = errors.Join(r.services.ShareProject(ctx), r.alarms.BeginOn(ctx, r.services))
	}
	if err != nil { // It has lost the lead already, and starts over.
		return
	}
	r.member.active = true
	r.services.Begin(!r.member.noAutoStart)
	leader.Serve()
}

// handOver commits what is left, and lets a standby take over while the modules are still stopping.
func (r *runtime) handOver() {
	if !r.member.active {
		r.member.leave()
		r.member.workers.Wait()
	}
	r.services.Store().Close()
	r.member.leave()
	r.member.workers.Wait()
}

// awaitEnd returns once the runtime must stop, and reports whether another is to follow.
func (r *runtime) awaitEnd() (startOver bool) {
	if r.member == nil {
		<-r.life.Done()
		return false
	}
	settled := r.member.node.Settled()
	for {
		select {
		case <-settled:
			settled = nil
			r.settle()
		case <-r.life.Done():
			return false
		case <-r.member.over:
			r.giveUp(r.member.cause)
			return r.life.Err() == nil
		}
	}
}

func (r *runtime) giveUp(cause error) {
	if id, isOther := errors.AsType[cluster.OtherProjectID](cause); isOther {
		r.log.Info("starting over, with the project id of the cluster's first host", "project_id", string(id))
		r.projectID = string(id)
	} else {
		r.log.Warn("starting over as a standby", "reason", cause)
	}
	r.modules.SetRunning(false)
	r.services.Store().Close() // That ends the waits for commits, which may hold the turn.
}

// successor starts the next runtime, with the configuration as it is now. It returns nil if the host stops first.
func (r *runtime) successor() *runtime {
	var reported string
	for tries := 0; r.life.Err() == nil; tries++ {
		config, err := r.readConfig()
		if err == nil {
			err = r.checkFixed(config)
		}
		next := newRuntime(r.process)
		if err == nil {
			err = next.start(r.life, config)
		}
		if err == nil {
			return next
		}
		if err.Error() != reported && r.life.Err() == nil {
			reported = err.Error()
			r.log.Error("cannot start over; trying again", "error", err)
		}
		wake.Sleep(r.life, backoff.Wait(time.Second, 5*time.Second, tries), nil)
	}
	return nil
}

// checkCluster refuses a change to what the state and the modules' ids depend on.
func (r *runtime) checkCluster(plan *supervisor.Plan) error {
	now, err := plan.Cluster()
	if err == nil && now != r.cluster {
		return errors.New("joining or leaving a cluster, or a new cluster.name or cluster.host, needs a new process; stop the host and start it again")
	}
	return err
}

func (m *member) report() *manage.Cluster {
	if m == nil {
		return nil
	}
	status := m.node.Status()
	report := &manage.Cluster{Name: m.Name, Host: m.node.Host, Role: manage.Standby, Active: status.Active, Problem: status.Problem}
	if status.Leading {
		report.Role = manage.Active
	}
	return report
}

func (m *member) metrics() []manage.Metric {
	if m == nil {
		return nil
	}
	active := manage.Metric{Name: "sighost_active", Help: "1 while this host is the active one of its cluster."}
	if m.node.Status().Leading {
		active.Value = 1
	}
	return []manage.Metric{active}
}

// ownOperations are about one host's processes, so a standby takes them too.
var ownOperations = []manage.Operation{manage.Shutdown, manage.Restart, manage.StopModule, manage.StartModule, manage.RestartModule}

// onlyWhileActive turns changes away from a standby, and has the log follow the active host's edits.
func (r *runtime) onlyWhileActive(next manage.Transport) manage.Transport {
	changes := map[string]bool{}
	for _, op := range manage.Operations {
		changes[op.Name] = op.Method != http.MethodGet && !op.ChangesNothing && !slices.Contains(ownOperations, op)
	}
	return func(ctx context.Context, request manage.Request) (manage.Reply, error) {
		if !changes[request.Operation.Name] {
			return next(ctx, request)
		}
		switch status := r.member.node.Status(); {
		case status.Leading:
		case status.Active != "":
			return manage.Reply{}, fault.New(fault.Unavailable, "this host is a standby; the active one is %s", status.Active)
		default:
			return manage.Reply{}, fault.New(fault.Unavailable, "this host is a standby, and knows of no active one: %s", status.Problem)
		}
		reply, err := next(ctx, request)
		if err == nil && request.Operation.Name != manage.Inject.Name {
			err = r.services.ShareProject(ctx)
		}
		if errors.Is(err, flow.ErrStopped) {
			err = fault.New(fault.Unavailable, "this host is no longer active, and the change may not have been committed")
		}
		return reply, err
	}
}
