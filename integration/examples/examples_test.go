package examples_test

import (
	"path/filepath"
	"regexp"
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

// The broker's part of it is tested with the brokers.
func TestColdStore(t *testing.T) {
	t.Parallel()
	project := rig.Path("examples", "cold-store")
	wantTestsToPass(t, project)

	services, _ := filepath.Glob(filepath.Join(project, "services", "*"))
	lines := 0
	for _, path := range append(services, filepath.Join(project, "params.yaml")) {
		lines += strings.Count(read(t, path), "\n")
	}
	if lines > 80 {
		t.Errorf("its services and parameters have %d lines, want at most 80", lines)
	}
}

func TestWhatMakeRunShows(t *testing.T) {
	t.Parallel()
	makefile := read(t, rig.Path("Makefile"))
	command := regexp.MustCompile(`(?m)^\tbin/sighost -p (\S+) -m 8080 (.*)$`).FindStringSubmatch(makefile)
	link := regexp.MustCompile(`/ui/#service=cold&watch=([^&']+)`).FindStringSubmatch(makefile)
	if command == nil || link == nil {
		t.Fatalf("the Makefile has the command %q and the link %q", command, link)
	}
	wantTestsToPass(t, rig.Path(command[1]))

	host := moduletest.Start(t, moduletest.Options{Project: rig.Path(command[1]), Args: strings.Fields(command[2])})
	for card := range strings.SplitSeq(link[1], ",") {
		terminal, _, _ := strings.Cut(card, ";")
		moduletest.Eventually(t, "a history of "+terminal, func() bool {
			answer := rig.Do(t, "GET", host.URL+"/history/"+terminal+"?last=1", "")
			return strings.Contains(answer.Body, `"key":"dairy"`)
		})
	}
}

func TestPlant(t *testing.T) {
	host := start(t, "plant")

	type promise struct {
		field    string
		min, max float64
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
		if number, ok := got.AsNumber(); !ok || number < promised.min || number > promised.max {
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
