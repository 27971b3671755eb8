package control

import (
	"context"
	"slices"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
)

func init() { handle(manage.GetHealth, (*call).getHealth) }

func (c *call) getHealth(context.Context) (any, error) {
	if c.Query.Has(manage.Only.Name) {
		return c.onlyActive()
	}
	all := c.allProblems()
	health := manage.Health{Ready: len(all) == 0}
	if c.caller.Require(access.Read) != nil {
		return health, nil
	}
	health.Problems = orEmpty(c.visibleProblems(all))
	health.Notes = c.notes()
	return health, nil
}

func (c *call) notes() []string {
	folder := c.engine.StateFolder()
	if !folder.Kept || folder.Problem == "" {
		return nil
	}
	return []string{c.forAdmins("some kept state was lost before the start", folder.Problem)}
}

// onlyActive takes a single host for active.
func (c *call) onlyActive() (any, error) {
	if only := c.Query.Get(manage.Only.Name); only != manage.Active {
		return nil, fault.New(fault.BadRequest, "the parameter only is %.64q; use active", only)
	}
	cluster := c.runtime.System().Cluster
	return manage.Health{Ready: cluster == nil || cluster.Role == manage.Active}, nil
}

// problems lists those that the caller may see.
func (c *call) problems() []manage.HealthProblem { return c.visibleProblems(c.allProblems()) }

func (c *call) allProblems() (problems []manage.HealthProblem) {
	if cluster := c.runtime.System().Cluster; cluster != nil && cluster.Problem != "" {
		problems = append(problems, manage.HealthProblem{Module: "cluster", Reason: cluster.Problem})
	}
	if folder := c.engine.StateFolder(); !folder.Kept && folder.Problem != "" {
		problems = append(problems, manage.HealthProblem{Reason: c.forAdmins("state cannot be kept", folder.Problem)})
	}
	return slices.Concat(problems, c.runtime.ModuleProblems(c.caller), c.engine.Problems())
}

// forAdmins adds a cause that names paths.
func (c *call) forAdmins(reason, cause string) string {
	if c.caller.Require(access.Admin) != nil {
		return reason
	}
	return reason + ": " + cause
}

// visibleProblems keeps a reason, which may quote any signal of its instance or service, from a caller
// who may see only some of them.
func (c *call) visibleProblems(all []manage.HealthProblem) (visible []manage.HealthProblem) {
	for _, problem := range all {
		instance := problem.Instance
		if instance == "" {
			instance = "*"
		}
		switch whole := (terminal.End{Instance: instance, Terminal: "*"}); {
		case problem.Service == "" || c.sees(problem.Service, whole):
			visible = append(visible, problem)
		case c.caller.RequireService(problem.Service) == nil: // It may be what feeds the caller's terminals.
			visible = append(visible, manage.HealthProblem{Service: problem.Service, Reason: "the service has a problem beyond what the token covers"})
		}
	}
	return slices.Compact(visible)
}
