// Package engine runs a project's services, and keeps their states and observers.
//
// An Engine may be used from any goroutine. Starts and stops of one service take turns; nothing
// else waits for them. Refusals are [*fault.Error] values.
package engine

import (
	"context"
	"iter"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/flow"
)

const beatPeriod = 500 * time.Millisecond

// Engine is a loaded project and its services. A host has one for its whole life.
type Engine struct {
	project *project.Project
	log     hclog.Logger
	// These are set before any start, and never changed.
	starting     func(iter.Seq[terminal.Ref])
	gone         func([]terminal.Ref)
	folder       *state.Folder // nil if there is none
	store        *state.Store
	participants []Participant
	// autoStart says that the auto_start services have been started, so an apply starts new auto_start services too.
	autoStart        atomic.Bool
	instancesChanged wake.News

	// pulse beats until stopBeating.
	pulse       *flow.Pulse
	stopBeating func()
	// commitMu puts records in the order in which their parts were taken. It comes before mu.
	commitMu sync.Mutex
	shared   *sharedProject // nil unless this is the active host of a cluster

	// mu guards what follows and each service's fields. It is never held over a wait.
	mu       sync.Mutex
	services map[string]*service // those that have been started or stopped
	watched  map[string]map[terminal.Ref][]flow.Observer
	// interrupted has the services that have yet to start after the host's outage.
	interrupted map[string]bool
	// accepting ends at StopAll, and with it the starts that are under way.
	accepting context.Context
	refuse    context.CancelCauseFunc
}

// New returns an engine for an open project, which it closes at [Engine.Close].
func New(p *project.Project, log hclog.Logger) *Engine {
	e := &Engine{
		project: p, log: log, watched: map[string]map[terminal.Ref][]flow.Observer{},
		starting: func(iter.Seq[terminal.Ref]) {}, gone: func([]terminal.Ref) {}, interrupted: map[string]bool{},
	}
	e.store, _ = state.NewStore(nil) // Without a folder it reads nothing.
	e.beat()
	e.accept()
	return e
}

// beat lets the services see afterwards that the host has stood still.
func (e *Engine) beat() {
	e.pulse = flow.NewPulse(math.MaxInt64)
	life, end := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	e.stopBeating = func() {
		end()
		beating.Wait()
	}
	beating.Go(func() {
		ticks := time.Tick(beatPeriod)
		for life.Err() == nil {
			e.pulse.Beat(beatPeriod)
			select {
			case <-ticks:
			case <-life.Done():
			}
		}
	})
}

func (e *Engine) accept() {
	if err := e.project.Locked(); err != nil {
		e.log.Warn("edits will be refused", "reason", err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.accepting == nil || e.accepting.Err() != nil {
		e.services = map[string]*service{}
		e.accepting, e.refuse = context.WithCancelCause(context.Background())
	}
}

// Project returns the stored files. Delete a service through [Engine.DeleteService].
func (e *Engine) Project() *project.Project { return e.project }

// Begin ends the host's start. With autoStart it starts the auto_start services that are not running, and a
// failure is logged and shown as failed.
func (e *Engine) Begin(autoStart bool) {
	plans := e.project.Services()
	e.enrolImporters(plans)
	if !autoStart {
		return
	}
	e.autoStart.Store(true)
	e.setAsideGone()
	var group sync.WaitGroup
	var started atomic.Int64
	for _, plan := range plans {
		if !plan.AutoStart {
			continue
		}
		group.Go(func() {
			err := e.inTurn(context.Background(), plan.Name, func(s *service) error { return e.start(s, hclog.Debug) })
			if err == nil && e.running(plan.Name) != nil {
				started.Add(1)
			}
		})
	}
	group.Wait()
	e.log.Info("services started", "count", started.Load(), "found", len(plans))
	if e.Outage().Stale {
		e.commitAnnouncements()
	}
}

// enrolImporters has what a service imports recorded before the others emit their first signals, if it
// is about to start or keeps its state.
func (e *Engine) enrolImporters(plans []*project.Plan) {
	isImport := func(in project.Instance) bool {
		_, is := capsules.ImportOf(in.Type, in.Properties)
		return is
	}
	for _, plan := range plans {
		if (plan.AutoStart || plan.KeepState) && e.latest(plan.Name) == nil && slices.ContainsFunc(plan.Instances, isImport) {
			e.enrol(plan.Name, plan.Nodes(), e.keeps(plan))
		}
	}
}

// commitAnnouncements ends a stale start, once what the services have emitted again is in the log.
func (e *Engine) commitAnnouncements() {
	ctx, cancel := context.WithTimeout(context.Background(), stopLimit)
	defer cancel()
	for _, r := range e.runs() {
		_ = r.graph.Cut(ctx) // One that has failed has no promise.
	}
	e.store.Announced()
}

// StopAll stops all services at once, within 5 s, and writes the state of those that keep it.
// Starts and edits are then refused until [Engine.Reload].
func (e *Engine) StopAll() {
	e.project.Suspend()
	var group sync.WaitGroup
	e.mu.Lock()
	e.refuse(project.ErrSuspended)
	for _, s := range e.services {
		if s.run != nil {
			group.Go(s.run.suspend)
		}
	}
	e.mu.Unlock()
	group.Wait()
	_ = e.awaitLog(context.Background()) // It fails only once the log is closed.
}

// Reload reads the disk again after [Engine.StopAll], and keeps the old project if that fails.
// Either way, starts and edits are accepted again.
func (e *Engine) Reload() error {
	defer e.accept()
	return e.project.Reload()
}

// Close stops all services, and gives up the right to write.
func (e *Engine) Close() {
	e.StopAll()
	e.store.Close()
	e.stopBeating()
	e.project.Close()
}

// CheckTypes reports whether the loaded project fits other capsule types.
func (e *Engine) CheckTypes(types []capsule.Type) error { return e.project.CheckTypes(types) }

// SetTypes replaces the capsule types. Running services keep their graphs.
func (e *Engine) SetTypes(types []capsule.Type) { e.project.SetTypes(types) }
