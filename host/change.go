package host

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

// turnLimit bounds the wait for another change. A module that asks for one while it is being started
// or stopped would otherwise wait for itself.
const turnLimit = 20 * time.Second

// takeTurn waits until no other change is under way. After nil, the caller must call endTurn.
func (r *runtime) takeTurn(ctx context.Context) error {
	select {
	case r.turn <- struct{}{}:
		return nil
	case <-r.life.Done():
		return errNotRunning
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(turnLimit):
		return fault.New(fault.Unavailable, "another change is still under way; try again")
	}
}

func (r *runtime) endTurn() { <-r.turn }

// invalid makes a refusal of an error, and keeps the field that it may name.
func invalid(err error) error {
	refusal := fault.From(err)
	if refusal.Code != fault.Internal {
		return err
	}
	return fault.New(fault.InvalidConfig, "%v", err)
}

// readConfig returns the configuration as it is now.
func (r *runtime) readConfig() (Config, error) {
	if r.first.Reload == nil {
		return r.first, nil
	}
	config, err := r.first.Reload()
	if err != nil {
		return config, err
	}
	config.Capsules = r.first.Capsules
	return config, config.check()
}

// checkFixed refuses a change to what a process holds for its whole life.
func (r *runtime) checkFixed(config Config) error {
	for _, fixed := range []struct{ what, was, now string }{
		{"address", fullAddress(r.first.Listen), fullAddress(config.Listen)},
		{"project folder", filepath.Clean(r.first.Project), filepath.Clean(config.Project)},
		{"state folder", filepath.Clean(r.first.stateDir()), filepath.Clean(config.stateDir())},
	} {
		if fixed.was != fixed.now {
			return fmt.Errorf("the %s has changed from %s to %s, which needs a new process; stop the host and start it again",
				fixed.what, cmp.Or(fixed.was, "none"), cmp.Or(fixed.now, "none"))
		}
	}
	return nil
}

// proposal is a new configuration that has been checked as a whole, and of which nothing is in use yet.
type proposal struct {
	config  Config
	modules *supervisor.Plan
	project *project.Loaded
}

// propose reads everything again. Close the proposal's modules.
func (r *runtime) propose(ctx context.Context, scope supervisor.Scope) (*proposal, error) {
	config, err := r.readConfig()
	if err != nil {
		return nil, err
	}
	if err := r.checkFixed(config); err != nil {
		return nil, err
	}
	plan, err := r.prepareModules(ctx, config, scope)
	if err != nil {
		return nil, err
	}
	loaded, err := r.services.Project().Prepare(plan.Types(), config.overrides())
	if err == nil {
		err = r.checkCluster(plan)
	}
	if err == nil && plan.ReplacesCapsules() {
		err = loaded.CheckTypes(plan.Types())
	}
	if err != nil {
		plan.Close()
		return nil, err
	}
	return &proposal{config, plan, loaded}, nil
}

func (r *runtime) adoptLogLevel(config Config) {
	if config.Log != nil {
		r.log.SetLevel(config.Log.GetLevel())
	}
}

// finish ends the turn. The modules that the answer has to pass through are changed first, in the background.
func (r *runtime) finish(plan *supervisor.Plan) {
	if !plan.Postpones() {
		plan.Close()
		r.endTurn()
		return
	}
	go func() { // The stop waits for it, by taking the turn.
		plan.Finish(r.life)
		r.updateTypes()
		plan.Close()
		r.endTurn()
	}()
}

// Restart checks everything, and then restarts the runtime in the background.
func (r *runtime) Restart(ctx context.Context) error {
	_, err := r.requestRestart(ctx)
	return err
}

// requestRestart returns what is closed when the restart is over.
func (r *runtime) requestRestart(ctx context.Context) (<-chan struct{}, error) {
	// First, so that a token can be revoked whatever the state of the rest.
	if err := r.modules.Reload(ctx); err != nil {
		r.log.Error("cannot read the token or certificate files again", "error", err)
	}
	if err := r.takeTurn(ctx); err != nil {
		return nil, err
	}
	next, err := r.propose(ctx, supervisor.Restart)
	if err != nil {
		r.endTurn()
		r.log.Error("the runtime was not restarted, because the configuration or the project on disk is invalid", "error", err)
		return nil, invalid(err)
	}
	done := make(chan struct{})
	go func() { // The stop waits for it, by taking the turn.
		defer close(done)
		defer r.endTurn()
		r.restart(next)
	}()
	return done, nil
}

func (r *runtime) restart(next *proposal) {
	defer next.modules.Close()
	r.log.Info("restarting the runtime")
	r.shut()
	r.modules.Suspend()
	r.adoptLogLevel(next.config)
	r.services.Project().Commit(next.project)
	// An edit may have been saved since the proposal was read.
	if err := r.services.Reload(); err != nil {
		r.log.Error("the project on disk has become invalid; going on with it as it was checked", "error", err)
	}
	next.modules.Resume(r.life)
	if r.life.Err() == nil {
		r.open(next.config)
		r.log.Info("runtime restarted")
	}
}

// RestartModule gives a module a new process, from its entry and its binary as they are on disk.
func (r *runtime) RestartModule(ctx context.Context, name string) (manage.StateChange, error) {
	if err := r.takeTurn(ctx); err != nil {
		return manage.StateChange{}, err
	}
	plan, err := r.prepareModule(ctx, name)
	if err != nil {
		r.endTurn()
		return manage.StateChange{}, invalid(err)
	}
	defer r.finish(plan)
	if plan.Postpones() {
		return manage.StateChange{Name: name, State: manage.Restarting}, nil
	}
	err = plan.Start(r.life)
	r.updateTypes()
	if err != nil {
		return manage.StateChange{}, invalid(err)
	}
	return r.modules.State(name)
}

func (r *runtime) prepareModule(ctx context.Context, name string) (*supervisor.Plan, error) {
	config, err := r.readConfig()
	if err != nil {
		return nil, err
	}
	options, err := r.supervisorOptions(config)
	if err != nil {
		return nil, err
	}
	plan, err := r.modules.PrepareModule(ctx, options, name)
	if err != nil {
		return nil, err
	}
	if err := r.checkCluster(plan); err != nil {
		plan.Close()
		return nil, err
	}
	return plan, nil
}

func (r *runtime) StopModule(ctx context.Context, name string) (manage.StateChange, error) {
	if err := r.takeTurn(ctx); err != nil {
		return manage.StateChange{}, err
	}
	defer r.endTurn()
	return r.modules.StopModule(ctx, name)
}

func (r *runtime) StartModule(ctx context.Context, name string) (manage.StateChange, error) {
	if err := r.takeTurn(ctx); err != nil {
		return manage.StateChange{}, err
	}
	defer r.endTurn()
	return r.modules.StartModule(r.life, name)
}

// Apply reads everything again, checks it as a whole, and changes what differs. With dryRun it only lists that.
func (r *runtime) Apply(ctx context.Context, dryRun bool) ([]manage.Change, error) {
	if dryRun {
		changes, err := r.preview(ctx)
		if err != nil {
			return nil, invalid(err)
		}
		return changes, nil
	}
	changes, err := r.apply(ctx)
	for _, change := range changes {
		r.log.Info("applied", "change", change.String())
	}
	if err != nil {
		r.log.Error("the apply was refused", "error", err)
		return nil, invalid(err)
	}
	r.log.Info("apply done", "changes", len(changes))
	return changes, nil
}

func (r *runtime) preview(ctx context.Context) ([]manage.Change, error) {
	if err := r.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer r.endTurn()
	next, err := r.propose(ctx, supervisor.DryRun)
	if err != nil {
		return nil, err
	}
	defer next.modules.Close()
	services, err := r.services.Apply(ctx, next.project, true)
	return slices.Concat(r.fileChanges(), next.modules.Changes(), services), err
}

// fileChanges lists the token and certificate files that the gateway has yet to read.
func (r *runtime) fileChanges() []manage.Change {
	keys := r.modules.ChangedFiles()
	if len(keys) == 0 {
		return nil
	}
	return []manage.Change{{Action: manage.ActionChanged, Kind: "file", Name: strings.Join(keys, ", ")}}
}

// apply returns what it has changed, also with an error.
func (r *runtime) apply(ctx context.Context) ([]manage.Change, error) {
	// First, so that a token can be revoked whatever the state of the rest.
	files := r.fileChanges()
	filesErr := r.modules.Reload(ctx)
	if filesErr != nil {
		files = nil
	}
	if err := r.takeTurn(ctx); err != nil {
		return files, err
	}
	next, err := r.propose(ctx, supervisor.Changed)
	if err != nil {
		r.endTurn()
		return files, err
	}
	if filesErr != nil && !next.modules.ReplacesGateway() {
		next.modules.Close()
		r.endTurn()
		return files, filesErr
	}
	defer r.finish(next.modules)
	changes, err := r.carryOut(ctx, next)
	return append(files, changes...), err
}

// carryOut starts new modules before the services change, and removes old ones after that, so that a
// service never lacks a module. It goes on even if the caller hangs up.
func (r *runtime) carryOut(ctx context.Context, next *proposal) ([]manage.Change, error) {
	plan, loaded := next.modules, next.project
	if err := plan.Start(r.life); err != nil {
		return nil, err
	}
	modules := plan.Changes()
	if len(modules) > 0 {
		// That took time, in which an edit may have been saved, or an optional module may have failed.
		var err error
		loaded, err = r.services.Project().Prepare(plan.Types(), next.config.overrides())
		if err != nil {
			plan.Undo(r.life)
			return nil, err
		}
	}
	services, err := r.services.Apply(r.life, loaded, false)
	if r.member != nil {
		err = cmp.Or(err, r.services.ShareProject(r.life))
	}
	plan.RemoveOld(ctx)
	if len(modules) > 0 {
		r.updateTypes()
	}
	r.adoptLogLevel(next.config)
	return append(modules, services...), err
}
