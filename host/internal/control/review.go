package control

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/flow"
)

// paramChanges lists the parameters that both plans have, with different values.
func paramChanges(before, after *project.Plan) (changes []manage.Change) {
	for _, name := range slices.Sorted(maps.Keys(after.Params)) {
		old, existed := before.Params[name]
		if existed && old != after.Params[name] {
			detail := fmt.Sprintf("%.80s to %.80s", old, after.Params[name])
			changes = append(changes, manage.Change{Action: manage.ActionChanged, Kind: "parameter", Service: after.Name, Name: name, Detail: detail})
		}
	}
	return changes
}

// review finds what is easily regretted in going from one plan to another.
type review struct {
	before, after graph
	// renamed has the new name of each instance that is renamed and keeps its state.
	renamed  map[string]string
	warnings []manage.Hazard
}

// warningsOf names what stops an alarm, then what drops state, then the loops that are new.
func warningsOf(before, after *project.Plan) []manage.Hazard {
	r := review{before: graphOf(before), after: graphOf(after)}
	r.renamed = flow.Renames(slices.Collect(maps.Values(r.before.nodes)), slices.Collect(maps.Values(r.after.nodes)))
	for _, alarms := range []bool{true, false} {
		for _, instance := range before.Instances {
			if old := r.before.nodes[instance.Name]; isAlarm(old) == alarms {
				r.follow(old)
			}
		}
	}
	if before.AutoStart && !after.AutoStart {
		r.warn("", "The service no longer starts with the host.")
	}
	if before.KeepState && !after.KeepState {
		r.warn("", "The service's state no longer outlasts a stop or a restart.")
	}
	r.findLoops(before.Links, after.Links)
	return r.warnings
}

func (r *review) warn(instance, format string, args ...any) {
	r.warnings = append(r.warnings, manage.Hazard{Instance: instance, Message: fmt.Sprintf(format, args...)})
}

func (r *review) newName(name string) string {
	if renamed, is := r.renamed[name]; is {
		return renamed
	}
	return name
}

func isAlarm(node flow.Node) bool { return plan.OnAlarmList(node.Type, node.Properties) }

// follow warns of what becomes of one instance.
func (r *review) follow(old flow.Node) {
	now, stays := r.after.nodes[r.newName(old.Name)]
	switch {
	case !stays && isAlarm(old):
		r.warn(old.Name, "The alarm %s is removed, and what it has raised is forgotten.%s", old.Name, r.renameAdvice(old))
	case !stays:
		r.warn(old.Name, "%s is removed, with whatever it remembers.%s", old.Name, r.renameAdvice(old))
	case isAlarm(old) && !isAlarm(now):
		r.warn(now.Name, "%s is no longer on the alarm list, and what it has raised is forgotten.", now.Name)
	case old.Lineage() != now.Lineage() && isAlarm(old):
		r.warn(now.Name, "The alarm %s begins afresh with another key or type, and what it has raised is forgotten.", now.Name)
	case old.Lineage() != now.Lineage():
		r.warn(now.Name, "%s begins afresh with another key or type, without what it remembers.", now.Name)
	}
	if stays && isAlarm(old) {
		r.findCuts(old.Name, now.Name)
	}
}

// renameAdvice is for an instance that may have been renamed and changed at once, which hands nothing over.
func (r *review) renameAdvice(old flow.Node) string {
	for _, name := range slices.Sorted(maps.Keys(r.after.nodes)) {
		_, existed := r.before.nodes[name]
		if !existed && r.after.nodes[name].Lineage() == old.Lineage() {
			return fmt.Sprintf(" If %s is its new name, apply that alone first, which keeps the state.", name)
		}
	}
	return ""
}

// findCuts warns of each place where signals began that no longer leads to an alarm.
func (r *review) findCuts(oldName, name string) {
	reaching := r.after.upstream(name)
	for _, origin := range slices.Sorted(maps.Keys(r.before.upstream(oldName))) {
		if len(r.before.senders[origin]) == 0 && !reaching[r.newName(origin)] {
			r.warn(name, "The alarm %s no longer gets the signals of %s.", name, origin)
		}
	}
}

func (r *review) findLoops(before, after []terminal.Link) {
	known := map[terminal.Link]bool{}
	for _, link := range before {
		link.From.Instance, link.To.Instance = r.newName(link.From.Instance), r.newName(link.To.Instance)
		known[link] = true
	}
	for _, link := range after {
		if receiver := link.To.Instance; !known[link] && r.after.upstream(link.From.Instance)[receiver] {
			r.warn(receiver, "The wire from %s to %s closes a loop. Unless something in it holds signals back, they go round for ever.", link.From.Instance, receiver)
		}
	}
}

// graph is a plan's instances, and those that are wired to each, by name.
type graph struct {
	nodes   map[string]flow.Node
	senders map[string][]string
}

func graphOf(plan *project.Plan) graph {
	g := graph{nodes: map[string]flow.Node{}, senders: map[string][]string{}}
	for _, instance := range plan.Instances {
		g.nodes[instance.Name] = flow.Node{Name: instance.Name, Type: instance.Type, Properties: instance.Properties}
	}
	for _, link := range plan.Links {
		g.senders[link.To.Instance] = append(g.senders[link.To.Instance], link.From.Instance)
	}
	return g
}

// upstream returns the instances from which wires lead to name. That is among them only in a loop.
func (g graph) upstream(name string) map[string]bool {
	found := map[string]bool{}
	for waiting := []string{name}; len(waiting) > 0; waiting = waiting[1:] {
		for _, sender := range g.senders[waiting[0]] {
			if !found[sender] {
				found[sender] = true
				waiting = append(waiting, sender)
			}
		}
	}
	return found
}
