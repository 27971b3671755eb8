package examples_test

import (
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func TestMain(m *testing.M) { rig.Main(m) }

func start(t *testing.T, example string) *moduletest.Host {
	t.Parallel()
	return moduletest.Start(t, moduletest.Options{Project: rig.Path("examples", example)})
}

func TestCounter(t *testing.T) {
	host := start(t, "counter")
	count, echo := host.Watch("main/counter/count"), host.Watch("main/echo")
	host.Inject("main/echo", value.String("hello"))
	echo.Expect(value.String("hello"))
	first, _ := count.Next().Value.AsInt()
	count.Expect(value.Int(first + 1))
}

func TestPlant(t *testing.T) {
	host := start(t, "plant")

	type promise struct {
		field       string
		least, most float64
	}
	promises := map[string]promise{
		"plant/temperature":         {"", 60, 84},
		"plant/temperature_stats":   {"mean", 60, 84},
		"plant/level":               {"", 20, 90},
		"pump/vibration":            {"", 1.9, 3.1},
		"pump/vibration_stats":      {"max", 1.9, 3.1},
		"bottling/carousel":         {"", 0, 355},
		"bottling/good_per_second":  {"", 0, 10},
		"bottling/inspection/false": {"", 1, 1e6},
	}
	streams := map[string]*moduletest.Watcher{}
	for path := range promises {
		streams[path] = host.Watch(path)
	}
	cooling := host.Watch("plant/cooling")
	for path, promised := range promises {
		got := streams[path].Next().Value
		if promised.field != "" {
			got, _ = got.Field(promised.field)
		}
		if number, ok := got.AsNumber(); !ok || number < promised.least || number > promised.most {
			t.Errorf("%s gave %v, want %+v", path, got, promised)
		}
	}
	if state, _ := cooling.Next().Value.Field("state"); state.Kind() != value.KindBool {
		t.Errorf("the state of cooling is %v", state)
	}

	if strings.Contains(host.Log(), "_log") {
		t.Error("a logger spoke although nothing had happened")
	}
	host.Inject("plant/probe", value.Int(95))
	host.WaitForLog(`{"prev_state":false,"state":true}`)
	host.WaitForLog(`{"prev_state":true,"state":false}`)
	wantRunningWithoutFailures(t, host.Manage())
}

func wantRunningWithoutFailures(t *testing.T, api manage.Client) {
	for _, name := range []string{"plant", "pump", "bottling"} {
		service, err := api.Service(t.Context(), name)
		if err != nil || service.State != manage.Running {
			t.Fatalf("%s is %s: %v", name, service.State, err)
		}
		for _, instance := range service.Instances {
			if instance.Failed > 0 {
				t.Errorf("%s/%s has had %d failures", name, instance.Name, instance.Failed)
			}
		}
	}
}
