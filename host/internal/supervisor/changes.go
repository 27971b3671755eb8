package supervisor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/manage"
)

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
	if st.before.binary.Path() == st.after.binary.Path() && st.before.binary.SHA256() == st.after.binary.SHA256() {
		return manage.ActionReconfigured, details
	}
	return manage.ActionUpgraded, slices.Insert(details, 0, fmt.Sprintf("version %q to %q", st.before.GetVersion(), st.after.GetVersion()))
}
