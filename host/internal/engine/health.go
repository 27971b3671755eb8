package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sighost/sighost/sdk/manage"
)

// maxBacklogAge is how old a sink's oldest signal may be before that is a problem.
const maxBacklogAge = time.Minute

// Problems lists the ways in which services are not doing their job, by service and instance.
func (e *Engine) Problems() (problems []manage.HealthProblem) {
	for _, plan := range e.project.Services() {
		r, current, failure := e.latest(plan.Name), manage.Stopped, error(nil)
		if r != nil {
			current, failure = r.status()
		}
		switch {
		case current == manage.Running:
			problems = append(problems, r.problems()...)
		case current == manage.Failed:
			problems = append(problems, manage.HealthProblem{Service: plan.Name, Reason: "the service has failed: " + failure.Error()})
		case plan.AutoStart && e.autoStart.Load():
			problems = append(problems, manage.HealthProblem{Service: plan.Name, Reason: "the service is stopped, though it has auto_start"})
		}
	}
	return problems
}

func (r *run) problems() (problems []manage.HealthProblem) {
	statuses, backlogs := r.graph.Statuses(), r.backlogs()
	for _, name := range slices.Sorted(maps.Keys(statuses)) {
		add := func(reason string) {
			problems = append(problems, manage.HealthProblem{Service: r.name, Instance: name, Reason: reason})
		}
		status, backlog := statuses[name], backlogs[name]
		if status.Problem != "" {
			add(status.Problem)
		} else if status.Disconnected {
			add("the source is not connected")
		}
		if backlog.Age > maxBacklogAge {
			add(fmt.Sprintf("the oldest of the %d signals in its backlog has waited for %v", backlog.Signals, backlog.Age.Round(time.Second)))
		}
	}
	return problems
}
