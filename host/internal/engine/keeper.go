package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/flow"
)

// With the 200 ms that a module takes to pass a change on, these keep what is on disk under a second old.
const (
	snapshotInterval = 500 * time.Millisecond
	// collectWait is how long the write waits for a service that is slow to hand its changes over.
	collectWait = 150 * time.Millisecond
)

// keeper brings the state of the services to the disk.
type keeper struct {
	folder  *state.Folder // nil if there is none
	store   *state.Store
	stop    context.CancelFunc
	workers sync.WaitGroup
}

func keepNothing() *keeper {
	store, _ := state.NewStore(nil) // Without a folder it reads nothing.
	return &keeper{store: store, stop: func() {}}
}

func (k *keeper) close() {
	k.stop()
	k.workers.Wait()
	k.store.Close()
}

// KeepState reads the state in the folder, and keeps that of the keep_state services there from now on.
// Call it once, before any start. After an error the services run without it.
func (e *Engine) KeepState(folder *state.Folder) error {
	store, err := state.NewStore(folder)
	ctx, stop := context.WithCancel(context.Background())
	k := &keeper{folder: folder, store: store, stop: stop}
	e.keeper = k
	e.dropUnwantedState()
	k.workers.Go(func() {
		ticks := time.Tick(snapshotInterval)
		for {
			select {
			case <-ticks:
				k.collect(ctx, e.runs())
				store.Flush()
			case <-ctx.Done():
				return
			}
		}
	})
	return err
}

// collect asks the services that have been at work for their changes, side by side.
func (k *keeper) collect(ctx context.Context, runs []*run) {
	collected, asked := make(chan struct{}, len(runs)), 0
	for _, r := range runs {
		if !r.graph.Unsaved() || !r.keepsState() || r.collecting.Load() {
			continue
		}
		if status, _ := r.status(); status != manage.Running {
			continue
		}
		asked++
		r.collecting.Store(true)
		k.workers.Go(func() {
			_ = r.graph.Collect(ctx) // It fails only once the service has ended.
			r.collecting.Store(false)
			collected <- struct{}{}
		})
	}
	deadline := time.After(collectWait)
	for range asked {
		select {
		case <-collected:
		case <-deadline:
			return
		}
	}
}

// dropUnwantedState forgets the state of services that are gone, or no longer keep it.
func (e *Engine) dropUnwantedState() {
	for _, name := range e.keeper.store.Services() {
		plan, err := e.project.Plan(name)
		if err != nil || !plan.KeepState {
			e.keeper.store.Drop(name)
		}
	}
}

// StateFolder says whether state reaches the disk.
func (e *Engine) StateFolder() manage.StateFolder {
	folder := e.keeper.folder
	if folder == nil {
		return manage.StateFolder{}
	}
	if problem := folder.Problem(); problem != nil {
		return manage.StateFolder{Problem: problem.Error(), Dir: folder.Dir()}
	}
	return manage.StateFolder{Kept: true, Problem: folder.Damage(), Dir: folder.Dir()}
}

// InstanceState returns what an instance of a running service remembers, in no order.
func (e *Engine) InstanceState(ctx context.Context, service, name string) ([]capsule.Part, error) {
	r, _, err := e.runningInstance(service, name)
	if err != nil {
		return nil, err
	}
	var parts []capsule.Part
	if r.keepsState() { // The store's copy can be read without holding signals up, however large it is.
		err = r.graph.Collect(ctx)
		parts = r.store.Parts(service, name)
	}
	if err == nil && len(parts) <= flow.PartsPerTurn {
		parts, err = r.graph.State(ctx, name)
	}
	if errors.Is(err, flow.ErrStopped) || errors.Is(err, flow.ErrNoInstance) {
		return nil, notRunning(service)
	}
	return parts, err
}
