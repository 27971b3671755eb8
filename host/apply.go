package host

import (
	"context"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/sdk/manage"
)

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
	next, err := r.propose(ctx, supervisor.Trial)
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
	plan.RemoveOld(ctx)
	if len(modules) > 0 {
		r.updateTypes()
	}
	r.adoptLogLevel(next.config)
	return append(modules, services...), err
}
