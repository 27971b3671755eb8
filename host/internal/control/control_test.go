package control

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/sighost/sighost/host/internal/alarms"
	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/engine"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/replay"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type bareRuntime struct{ alarms *alarms.List }

func (r bareRuntime) Alarms() *alarms.List { return r.alarms }

func (bareRuntime) System() manage.System                               { return manage.System{} }
func (bareRuntime) Shutdown()                                           {}
func (bareRuntime) Restart(context.Context) error                       { return nil }
func (bareRuntime) ModuleProblems(access.Caller) []manage.HealthProblem { return nil }
func (bareRuntime) Modules(access.Caller) []manage.Module               { return nil }
func (bareRuntime) Metrics(context.Context) []manage.Metric             { return nil }

func (bareRuntime) Replays() *replay.Jobs {
	return replay.NewJobs(func(context.Context, string) (io.ReadCloser, error) { return nil, fault.NotFound }, nil)
}

func (bareRuntime) Apply(context.Context, bool) ([]manage.Change, error) { return nil, nil }

func (bareRuntime) StopModule(context.Context, string) (manage.StateChange, error) {
	return manage.StateChange{}, nil
}

func (bareRuntime) StartModule(context.Context, string) (manage.StateChange, error) {
	return manage.StateChange{}, nil
}

func (bareRuntime) RestartModule(context.Context, string) (manage.StateChange, error) {
	return manage.StateChange{}, nil
}

func newClient(t *testing.T) manage.Client {
	p, err := project.Open(moduletest.WriteProject(t, "", map[string]string{
		"configurations/Tick.cfg": `{"type":"ticker"}`, "configurations/In.cfg": `{"type":"relay"}`,
		"configurations/Log.cfg": `{"type":"logger"}`, "services/private.cfg": `{}`,
		"services/main.cfg": `{"execution":[{"name":"Tick","receivers":{"count":[{"name":"In"},{"name":"Log"}]}},{"name":"In"},{"name":"Log"}]}`,
	}), project.Options{Types: capsules.Builtin()})
	if err != nil {
		t.Fatal(err)
	}
	e := engine.New(p, hclog.NewNullLogger())
	t.Cleanup(e.Close)
	list, err := alarms.Join(t.Context(), e, func(*state.Record, value.Batch) {}, "")
	if err != nil {
		t.Fatal(err)
	}
	return manage.Client{Call: New(e, bareRuntime{list})}
}

func TestEachOperationHoldsToItsRoleAndArguments(t *testing.T) {
	c := newClient(t)
	for _, op := range manage.Operations {
		// The request claims that the operation is public.
		request := manage.Request{Operation: manage.Operation{Name: op.Name, Role: access.Public}, Arguments: op.Parameters()}
		for role, forbidden := range map[access.Role]bool{
			access.Public: op.Role != access.Public, access.Read: op.Role == access.Operator || op.Role == access.Admin,
			access.Operator: op.Role == access.Admin, access.Admin: false,
		} {
			reply, err := c.Call(access.WithCaller(t.Context(), access.Caller{Role: role}), request)
			if errors.Is(err, fault.Forbidden) != forbidden || strings.Contains(string(reply.JSON), "null") {
				t.Errorf("%s as %s gave %s, %v", op.Name, role, reply.JSON, err)
			}
		}
		request.Arguments = append(request.Arguments, "more")
		if _, err := c.Call(t.Context(), request); !errors.Is(err, fault.BadRequest) {
			t.Errorf("%s with one more argument gave %v", op.Name, err)
		}
	}
	if _, err := c.Call(t.Context(), manage.Request{}); !errors.Is(err, fault.NotFound) {
		t.Errorf("no operation gave %v", err)
	}
}

func TestPatternsHideAllElse(t *testing.T) {
	c := newClient(t)
	patterns, _ := terminal.ParsePatterns([]string{"main/Tick/count", "main/In/*", "gone/*/*"})
	ctx := access.WithCaller(t.Context(), access.Caller{Role: access.Read, Patterns: patterns})

	services, _ := c.Services(ctx)
	if want := []manage.ServiceSummary{{Name: "main", State: manage.Stopped, Instances: 2}}; !slices.Equal(services, want) {
		t.Errorf("the list is %v", services)
	}
	graph, _ := c.Service(ctx, "main")
	only := []string{terminal.Default}
	if diff := cmp.Diff(manage.Service{
		Name: "main", State: manage.Stopped,
		Instances: []manage.Node{
			{Name: "In", Configuration: "In", Type: "relay", Inputs: only, Outputs: only},
			{Name: "Tick", Configuration: "Tick", Type: "ticker", Inputs: []string{}, Outputs: []string{"count"}},
		},
		Links: []terminal.Link{{From: terminal.End{Instance: "Tick", Terminal: "count"}, To: terminal.End{Instance: "In", Terminal: terminal.Default}}},
	}, graph); diff != "" {
		t.Error(diff)
	}
	metrics, _ := c.Metrics(ctx)
	if len(metrics) == 0 || slices.ContainsFunc(metrics, func(m manage.Metric) bool { return m.Labels["service"] != "main" }) {
		t.Errorf("the metrics are %v", metrics)
	}
	for name, want := range map[string]fault.Code{"private": fault.Forbidden, "nothing": fault.Forbidden, "gone": fault.NotFound} {
		if _, err := c.Service(ctx, name); !errors.Is(err, want) || strings.Contains(err.Error(), "main") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
