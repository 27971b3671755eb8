package engine

import (
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Diff lists what an apply of the plan would change: in the graph that runs, or else in the stored one.
func (e *Engine) Diff(plan *project.Plan) []manage.Change {
	stored, _ := e.project.Plan(plan.Name) // There is none for a new service.
	return e.diff(e.inUse(plan.Name, stored), plan)
}

// inUse returns the plan that runs, or else stored.
func (e *Engine) inUse(service string, stored *project.Plan) *project.Plan {
	if r := e.running(service); r != nil {
		return r.plan.Load()
	}
	return stored
}

func serviceChange(action, name, detail string) manage.Change {
	return manage.Change{Action: action, Kind: "service", Name: name, Detail: detail}
}

// diff takes nil for a service that does not exist.
func (e *Engine) diff(before, after *project.Plan) []manage.Change {
	switch {
	case before == after:
		return nil
	case before == nil:
		return []manage.Change{serviceChange(manage.ActionAdded, after.Name, "")}
	case after == nil:
		return []manage.Change{serviceChange(manage.ActionRemoved, before.Name, e.setAside(before, func(state.Key) bool { return true }))}
	}
	var changes []manage.Change
	if before.AutoStart != after.AutoStart {
		changes = append(changes, serviceChange(manage.ActionChanged, after.Name, "auto_start"))
	}
	if before.KeepState != after.KeepState {
		changes = append(changes, serviceChange(manage.ActionChanged, after.Name, "keep_state"))
	}
	return slices.Concat(changes, e.diffInstances(before, after), diffLinks(before, after))
}

// setAside says how much those of a service's keys in the log hold, or is empty if they hold nothing.
func (e *Engine) setAside(plan *project.Plan, ends func(state.Key) bool) string {
	var keys, backlog int64
	for _, h := range e.store.Holdings(plan.Name) {
		if e.keeps(plan) && !h.Aside && ends(h.Key) {
			keys += int64(h.Keys)
			backlog += int64(h.Backlog)
		}
	}
	var held []string
	if keys > 0 {
		held = append(held, "the state of "+english.Plural(int(keys), "key", ""))
	}
	if backlog > 0 {
		held = append(held, "a backlog of "+english.Plural(int(backlog), "signal", ""))
	}
	if len(held) == 0 {
		return ""
	}
	return "sets aside " + strings.Join(held, " and ") + " for 7 days"
}

func (e *Engine) diffInstances(before, after *project.Plan) (changes []manage.Change) {
	setAside := func(old flow.Node) string {
		return e.setAside(before, func(key state.Key) bool { return key.Instance == old.Name })
	}
	add := func(action, name, detail string) {
		changes = append(changes, manage.Change{Action: action, Kind: "instance", Service: after.Name, Name: name, Detail: detail})
	}
	unmatched := make(map[string]flow.Node, len(before.Instances))
	for _, instance := range before.Instances {
		unmatched[instance.Name] = instance.Node()
	}
	renamed := flow.Renames(before.Nodes(), after.Nodes())
	newNames := slices.Collect(maps.Values(renamed))
	for _, instance := range after.Instances {
		old, existed := unmatched[instance.Name]
		delete(unmatched, instance.Name)
		switch node := instance.Node(); {
		case slices.Contains(newNames, node.Name):
		case !existed:
			add(manage.ActionAdded, node.Name, node.Type.Name)
		case old.Same(node):
		case old.Lineage() == node.Lineage():
			add(manage.ActionChanged, node.Name, difference(old, node))
		default:
			add(manage.ActionChanged, node.Name, strings.TrimSuffix(difference(old, node)+"; it begins afresh, and "+setAside(old), ", and "))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unmatched)) {
		if renamed[name] != "" {
			add(manage.ActionRenamed, name, "to "+renamed[name])
		} else {
			add(manage.ActionRemoved, name, setAside(unmatched[name]))
		}
	}
	return changes
}

// difference names what differs between two versions of an instance, but not the values.
func difference(before, after flow.Node) string {
	if before.Type.Name != after.Type.Name {
		return "type"
	}
	var names []string
	for _, property := range after.Type.Properties {
		old, wasSet := before.Properties[property.Name]
		current, isSet := after.Properties[property.Name]
		if old != current || wasSet != isSet {
			names = append(names, property.Name)
		}
	}
	if len(names) == 0 {
		names = []string{"terminals"}
	}
	return strings.Join(names, ", ")
}

func diffLinks(before, after *project.Plan) (changes []manage.Change) {
	if slices.Equal(before.Links, after.Links) {
		return nil
	}
	add := func(action string, links, unless []terminal.Link) {
		known := make(map[terminal.Link]bool, len(unless))
		for _, link := range unless {
			known[link] = true
		}
		for _, link := range links {
			if !known[link] {
				name := endName(link.From) + " -> " + endName(link.To)
				changes = append(changes, manage.Change{Action: action, Kind: "link", Service: after.Name, Name: name})
			}
		}
	}
	add(manage.ActionAdded, after.Links, before.Links)
	add(manage.ActionRemoved, before.Links, after.Links)
	return changes
}

func endName(end terminal.End) string {
	if end.Terminal == terminal.Default {
		return end.Instance
	}
	return end.Instance + "/" + end.Terminal
}
