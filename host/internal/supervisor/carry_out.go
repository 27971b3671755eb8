package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/manage"
)

// Start adds and replaces modules, one at a time and in order. If one fails, all are as they were
// before. Those that the plan removes or postpones run on until [Plan.Finish].
func (pl *Plan) Start(ctx context.Context) error {
	pl.register(pl.removed)
	for _, st := range pl.steps {
		if st.replaces && st.postponed {
			continue
		}
		if err := pl.carryOut(ctx, st); err != nil {
			pl.Undo(ctx)
			return err
		}
	}
	return nil
}

// register makes the plan's modules the set's, and after them those that are yet to be removed.
func (pl *Plan) register(leaving []*module) {
	var modules []*module
	for _, st := range pl.steps {
		modules = append(modules, st.module)
		st.module.claimTypes(st.after)
	}
	modules = append(modules, leaving...)
	pl.set.options.Store(pl.options)
	pl.set.modules.Store(&modules)
}

func (pl *Plan) carryOut(ctx context.Context, st *step) error {
	m := st.module
	stoppedOnRequest := st.before != nil && !m.supervised() && !st.forced
	switch {
	case stoppedOnRequest && st.after != st.before:
		st.done = true
		m.setSetup(st.after)
		m.copyBinary()
		return nil
	case st.failure != nil:
		st.startWaiting()
		return nil
	case !st.replaces:
		return nil
	}
	err := st.replaceOrWait(ctx, st.before != nil && !st.before.pending())
	switch {
	case err == nil:
		return nil
	case st.before == nil:
		return fmt.Errorf("module %s: %w", st.after.GetName(), err)
	default:
		return st.rollBack(ctx, err)
	}
}

// replaceOrWait is replace, but for two failures that the host can run with. The module then shows as down.
func (st *step) replaceOrWait(ctx context.Context, countRestart bool) error {
	_, running := st.module.view()
	err := st.replace(ctx, countRestart)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNoFolder) && running == nil:
		st.failure = err
	case st.mayWait():
		st.wait(err)
	default:
		return err
	}
	st.startWaiting()
	return nil
}

// replace stops the module's process, and starts the candidate. The two never run together, since
// either may hold a port or a file. After an error the module is halted.
func (st *step) replace(ctx context.Context, countRestart bool) error {
	m, p := st.module, st.candidate
	st.candidate = nil
	m.halt(errReplaced)
	if st.before != nil {
		st.before = m.setup() // It may have crashed and come back since the plan was made.
	}
	if err := m.bringUp(ctx, p, countRestart); err != nil {
		return err
	}
	st.done = true
	m.supervise(p)
	m.set.warnOfLimits(p.setup)
	if countRestart {
		m.set.log.Info("module restarted", "module", p.GetName(), "version", p.GetVersion(), "pid", p.PID())
	} else {
		m.set.log.Debug("module started", "module", p.GetName(), "pid", p.PID())
	}
	return nil
}

// rollBack starts the previous setup after a new one has failed, and returns what to tell the operator.
func (st *step) rollBack(ctx context.Context, failure error) error {
	m := st.module
	m.fail("module did not start; going back to how it last ran", failure)
	p := m.relaunch(ctx, false)
	m.supervise(p)
	if p == nil {
		return fmt.Errorf("module %s did not start, nor did it as it last ran; it will be tried again: %w", m.name(), failure)
	}
	return fmt.Errorf("module %s did not start, so version %q serves again with its previous settings: %w", m.name(), p.GetVersion(), failure)
}

// startWaiting has a module that did not start tried again and again, with its new entry.
func (st *step) startWaiting() {
	m := st.module
	m.halt(errStopped)
	m.setSetup(st.after)
	message := "module did not start; trying again"
	if st.after.spec.Optional {
		message = "optional " + message
	}
	m.fail(message, st.failure)
	m.supervise(nil)
	st.done = true
}

// Undo takes back what [Plan.Start] has done, in reverse.
func (pl *Plan) Undo(ctx context.Context) {
	for _, st := range slices.Backward(pl.steps) {
		if st.done {
			st.undo(ctx)
		}
	}
	for _, st := range pl.steps {
		st.postponed = false
	}
	pl.removed = nil // Nothing is left to finish.
	pl.set.modules.Store(&pl.oldModules)
	if len(pl.oldModules) > 0 {
		pl.set.options.Store(pl.oldOptions)
	}
	pl.set.port.publish()
}

func (st *step) undo(ctx context.Context) {
	m := st.module
	st.done = false
	if st.before == nil {
		m.halt(errStopped)
		return
	}
	wasRunning := m.supervised()
	m.halt(errReplaced)
	m.setSetup(st.before)
	if wasRunning {
		m.supervise(m.relaunch(ctx, false))
	}
}

// RemoveOld stops, in reverse, the modules that the plan leaves out, but for one that carries the request in ctx.
func (pl *Plan) RemoveOld(ctx context.Context) {
	var left []*module
	for _, m := range slices.Backward(pl.removed) {
		if m.carries(ctx) {
			left = slices.Insert(left, 0, m)
			continue
		}
		m.halt(errStopped)
		m.setup().binary.Close()
	}
	changed := len(left) < len(pl.removed)
	pl.removed = left
	pl.register(left)
	if changed {
		pl.set.port.publish()
	}
}

// Postpones reports whether [Plan.Start] and [Plan.RemoveOld] leave something to [Plan.Finish].
func (pl *Plan) Postpones() bool {
	return len(pl.removed) > 0 || slices.ContainsFunc(pl.steps, func(st *step) bool { return st.replaces && st.postponed })
}

// Finish replaces and removes the modules that had to carry the answer first. It logs what fails.
func (pl *Plan) Finish(ctx context.Context) {
	for _, st := range pl.steps {
		if st.replaces && st.postponed {
			_ = pl.carryOut(ctx, st) // It has logged its failure, and gone back.
		}
	}
	pl.RemoveOld(ctx)
}

// Resume carries out a [Restart] plan after [Set.Suspend]. A module that fails goes back to how it last
// ran, and is otherwise retried like a crashed one.
func (pl *Plan) Resume(ctx context.Context) {
	pl.RemoveOld(ctx)
	for _, st := range pl.steps {
		if ctx.Err() == nil {
			st.resume(ctx)
		}
	}
}

func (st *step) resume(ctx context.Context) {
	if st.failure != nil {
		st.startWaiting()
		return
	}
	if !st.replaces {
		st.module.startIfHalted(ctx)
		return
	}
	if err := st.replaceOrWait(ctx, false); err != nil {
		_ = st.rollBack(ctx, err) // It has logged its failure.
	}
}

// ReplacesGateway reports whether the gateway gets a new process.
func (pl *Plan) ReplacesGateway() bool {
	return slices.ContainsFunc(pl.steps, func(st *step) bool { return st.replaces && st.after.GetGateway() })
}

// ReplacesCapsules reports whether a running module with capsule types gets a new process.
func (pl *Plan) ReplacesCapsules() bool {
	return slices.ContainsFunc(pl.steps, func(st *step) bool { return st.replaces && st.before != nil && len(st.after.types) > 0 })
}

// Changes lists what the plan does. Call it before [Plan.RemoveOld].
func (pl *Plan) Changes() []manage.Change {
	var changes []manage.Change
	for _, st := range pl.steps {
		action, details := st.describe()
		if action == "" {
			continue
		}
		if st.replaces && st.postponed {
			details = append(details, "after this answer")
		}
		changes = append(changes, manage.Change{Action: action, Kind: "module", Name: st.after.GetName(), Detail: strings.Join(details, "; ")})
	}
	for _, m := range pl.removed {
		changes = append(changes, manage.Change{Action: manage.ActionRemoved, Kind: "module", Name: m.name()})
	}
	return changes
}

func (st *step) describe() (action string, details []string) {
	switch {
	case st.before == nil && st.failure != nil && st.after.spec.Optional:
		return manage.ActionAdded, []string{"it is optional, and has not started: " + st.failure.Error()}
	case st.before == nil && st.failure != nil:
		return manage.ActionAdded, []string{"it has not started: " + st.failure.Error()}
	case !st.replaces:
		return "", nil
	case st.before == nil || st.before.pending():
		return manage.ActionAdded, nil
	}
	if differences := st.differences(); len(differences) > 0 {
		details = append(details, strings.Join(differences, ", "))
	}
	if st.before.binary.Same(st.after.binary) {
		return manage.ActionReconfigured, details
	}
	return manage.ActionUpgraded, slices.Insert(details, 0, fmt.Sprintf("version %q to %q", st.before.GetVersion(), st.after.GetVersion()))
}
