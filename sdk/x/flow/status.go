package flow

import "github.com/sighost/sighost/sdk/capsule"

// Status is what an instance says of itself.
type Status struct {
	// Behind, Away and Problem are what it has last set.
	Behind, Away bool
	Problem      string
	// Counts are those of the last cut.
	Counts capsule.KeyCounts
	// Disconnected says that the last signal at its type's ConnectedOutput was not true.
	Disconnected bool
}

// Statuses returns that of each instance.
func (g *Graph) Statuses() map[string]Status {
	g.wiring.Lock()
	instances := g.instances
	g.wiring.Unlock()
	all := make(map[string]Status, len(instances))
	for _, in := range instances {
		in.statusMu.Lock()
		all[in.node.Name] = in.status
		in.statusMu.Unlock()
	}
	return all
}

// setStatus tells [Spec.OnStatus] of a change, or in any case if asked to.
func (in *instance) setStatus(always bool, change func(*Status)) {
	in.statusMu.Lock()
	defer in.statusMu.Unlock()
	before := in.status
	change(&in.status)
	if report := in.graph.spec.OnStatus; report != nil && (always || in.status != before) {
		report(in.node.Name, in.status)
	}
}

func (in *instance) SetAway(away bool) { in.setStatus(false, func(s *Status) { s.Away = away }) }

func (in *instance) SetProblem(problem error) {
	text := ""
	if problem != nil {
		text = ReasonText(problem)
	}
	in.setStatus(false, func(s *Status) { s.Problem = text })
}

func (in *instance) SetCounts(counts capsule.KeyCounts) {
	in.setStatus(false, func(s *Status) { s.Counts = counts })
}

func (in *instance) SetConnected(connected bool) {
	in.setStatus(false, func(s *Status) { s.Disconnected = !connected })
}

func (in *instance) countKeys() {
	if in.keys != nil {
		in.SetCounts(in.keys.Counts())
	}
}
