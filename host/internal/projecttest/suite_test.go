package projecttest

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func refuse(capsule.Context, capsule.Properties) (capsule.Capsule, error) {
	return nil, errors.New("a module's capsule was built")
}

var moduleTypes = []capsule.Type{
	{Name: "mqtt_in", Outputs: []string{capsule.Default, "connected"}, ConnectedOutput: "connected", New: refuse},
	{
		Name: "mqtt_out", Inputs: []string{capsule.Default}, Outputs: []string{"error"}, FailureOutput: "error", New: refuse,
		Properties: []capsule.Property{capsule.Template("topic", "")},
	},
}

const service = `
capsules:
  telemetry: {type: mqtt_in}
  warm:
    type: alarm
    from: telemetry
    key: input.id
    raise: input.t > params.limit
    for: ${params.hold}
  silent:
    type: watchdog
    from: {in: telemetry, enabled: telemetry/connected}
    after: 5m
  publish:
    type: mqtt_out
    from: warm
    topic: alarms/${input.key}
  tick: {type: ticker, interval: 1m}
  tenth: {type: transform, from: tick, expression: input * 0.1}
`

func projectWith(t testing.TB, tests string) (string, *project.Loaded) {
	dir := moduletest.WriteProject(t, "", map[string]string{"params.yaml": "limit: 5\nhold: 2m", "services/cold.yaml": service, "tests/t.yaml": tests})
	loaded, err := project.Check(dir, project.Options{Types: slices.Concat(capsules.Builtin(), moduleTypes)})
	if err != nil {
		t.Fatal(err)
	}
	return dir, loaded
}

// withSteps puts the first step on line 4.
func withSteps(steps ...string) string {
	return "tests:\n- name: t\n  steps:\n  - " + strings.Join(steps, "\n  - ")
}

func runFile(t *testing.T, tests string) (string, error) {
	t.Helper()
	suite, err := Load(projectWith(t, tests))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = suite.Run(t.Context(), capsules.Builtin(), &out)
	return out.String(), err
}

const (
	warmReading = "{emit: telemetry, value: {id: a/b, t: 9}}"
	coldReading = "{emit: telemetry, value: {id: a/b, t: 1}}"
)

var passing = map[string]string{
	"the clock is exact": withSteps(warmReading, "{expect: warm, value: {state: false}}", "wait: 119999ms", "expect_nothing: warm",
		`{at: 2m, expect: warm, value: {key: a/b, state: true, since: "2026-01-01T00:00:00Z", other: null}}`),
	"templates are filled as the module would": withSteps(warmReading, "{expect: publish, filled: {topic: alarms/a%2Fb}, value: {state: false}}"),
	"a sink stands for its input":              withSteps(warmReading, "{expect: publish, count: 1}", "expect_nothing: [publish, publish/error]"),
	"a stand-in is connected":                  withSteps("{expect: telemetry/connected, value: true}"),
	"an input is fed": withSteps(coldReading, "{send: silent/enabled, value: false}", "wait: 1h", "{expect: silent, last: {state: false}}",
		"{send: silent/enabled, value: true}", "wait: 5m", "{expect: silent, value: {state: true}}"),
	"a feed repeats": withSteps("{emit: telemetry, values: [{id: 1, t: 1}, {id: 1, t: 2}], times: 30, every: 1m}",
		"{at: 59m, expect: warm/in, count: 60, where: input.t < params.limit}"),
	"a built-in source runs":         withSteps("{emit: tenth, value: 7}", "wait: 4m", "{expect: tenth, count: 5}"),
	"a source is muted if it is fed": withSteps("{emit: tick, values: [3, 10]}", "wait: 1h", "{expect: tenth, values: [0.3, 1]}"),
	"failures are expected":          withSteps("{emit: telemetry, value: {id: 1, temp: 9}, times: 2}", "{expect_failures: warm, count: 2, reason: input.t is missing}"),
	"parameters and the start are a file's or a test's": "params: {limit: 0, hold: 1h}\nstart: 2030-05-01T06:00:00+02:00\n" +
		withSteps(coldReading, "wait: 1s", `{expect: warm, last: {state: true, since: "2030-05-01T04:00:00Z"}}`) + "\n  params: {hold: 1s}",
}

func TestWhatPasses(t *testing.T) {
	for name, tests := range passing {
		out, err := runFile(t, tests)
		if err != nil || out != "ok    tests/t.yaml: t\n1 test passed\n" {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
	}
}

func TestEachKindOfExpectationCanFail(t *testing.T) {
	for step, want := range map[string]string{
		"expect_nothing: warm":                           "expected nothing",
		"expect: tenth":                                  "expected a signal\n      but nothing came",
		"{expect: warm, count: 2}":                       "expected 2 signals",
		"{expect: warm, value: {state: true}}":           `expected 1 signal: {"state":true}`,
		"{expect: warm, value: {value: {t: 9.001}}}":     "expected 1 signal",
		"{expect: warm, value: {key: null}}":             "expected 1 signal",
		"{expect: warm, value: {missing: 0}}":            "expected 1 signal",
		"{expect: warm, values: [{}, {}]}":               "expected 2 signals",
		"{expect: warm, last: []}":                       "expected the last signal to be []",
		"{expect: warm, where: input.state}":             "expected input.state, which is false of",
		"{expect: warm, where: input.stat}":              "input.stat is missing",
		"{expect: tenth, where: input > 0}":              "expected a signal",
		"{expect: publish, filled: {topic: alarms/a/b}}": `filled {"topic":"alarms/a%2Fb"}`,
		"expect_failures: warm":                          "expected a failure, but it had none",
	} {
		out, err := runFile(t, withSteps(warmReading, step))
		if err == nil || !strings.HasPrefix(out, "FAIL  tests/t.yaml:5: t\n") || !strings.Contains(out, want) {
			t.Errorf("%s: %v\n%s", step, err, out)
		}
	}
}

func TestAFailureShowsWhatCameAndWhatCouldNotBeUsed(t *testing.T) {
	out, err := runFile(t, withSteps("{emit: tick, values: [10, 20], every: 90s}", "{emit: telemetry, value: {id: 1, temp: 9}}", "{expect: tenth, value: 1}"))
	want := `FAIL  tests/t.yaml:6: t
      at 1m30s: tenth: expected 1 signal: 1
      but 2 signals came:
        at 0s: 1.0
        at 1m30s: 2.0
      warm had 1 failure, the last at 1m30s: `
	if diff := cmp.Diff(want, out[:min(len(out), len(want))]); diff != "" || err == nil || err.Error() != "1 of 1 test failed" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestASignalThatCouldNotBeUsedFailsATestThatExpectsSilence(t *testing.T) {
	for _, step := range []string{"{emit: telemetry, value: {id: 1, temp: 9}}", "{send: publish, value: 5}"} {
		out, err := runFile(t, withSteps(step, "expect_nothing: warm"))
		if err == nil || !strings.Contains(out, "add a step with expect_failures") {
			t.Errorf("%s: %v\n%s", step, err, out)
		}
	}
}

var mistakes = map[string]string{
	"":                    "tests/t.yaml: is empty",
	"tests: []":           "1: tests: is empty",
	"tests:\n- steps: []": "2: tests[0].name: is required",
	"service: colt\n" + withSteps("expect: warm"):        `1: service: no service "colt"; the services are: cold; did you mean cold?`,
	"params: {limt: 1}\n" + withSteps("expect: warm"):    "1: params.limt: no parameter",
	"params: {hold: soon}\n" + withSteps("expect: warm"): "1: params: the service is invalid with these: services/cold.yaml:9: capsules.warm.for",
	"start: today\n" + withSteps("expect: warm"):         "1: start: \"today\" is no time",

	withSteps("wait: 1s"):                              "3: tests[0].steps: expects nothing",
	withSteps("expct: warm"):                           "4: tests[0].steps[0]: a step needs one of: emit, send, wait, expect, expect_nothing, expect_failures, acknowledge, shelve; did you mean expect?",
	withSteps("{wait: 1s, expect: warm}"):              "steps[0].expect: a step does one thing",
	withSteps("expect: worm"):                          "did you mean warm?",
	withSteps("expect: telemetry/connect"):             "did you mean connected?",
	withSteps("{expect: warm, valeu: 1}"):              "did you mean value?",
	withSteps("{expect: warm, value: {state:true}}"):   "YAML needs a space after the colon",
	withSteps("{expect: warm, values: []}"):            "write expect_nothing",
	withSteps("{expect: warm, where: input +}"):        "steps[0].where: ",
	withSteps("{expect: warm, where: 80}"):             "steps[0].where: ",
	withSteps("{expect: publish, filled: {topik: a}}"): "did you mean topic?",
	withSteps("{send: tick, value: 1}"):                "tick (ticker) has no default input",
	withSteps("emit: tick"):                            "steps[0].value: is required",
	withSteps("{emit: tick, value: 1, times: 0}"):      "must be a whole number from 1",
	withSteps("wait: 5"):                               "is no duration",
	withSteps("wait: 9999d"):                           "limit of 10 years",
	withSteps("wait: 1m", "{at: 5s, expect: warm}"):    "5: tests[0].steps[1].at: is in the past: the steps before it end at 1m0s",
	withSteps("expect_failures: worm"):                 "did you mean warm?",
	withSteps("expect_nothing: []"):                    "expects nothing",
}

func TestEachMistakeIsFoundWithoutRunning(t *testing.T) {
	for tests, want := range mistakes {
		_, err := Load(projectWith(t, tests))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got: %v\nwant: %s", tests, err, want)
		}
	}
}

// FuzzTestFile holds that a file without problems names only what the service has.
func FuzzTestFile(f *testing.F) {
	for tests := range mistakes {
		f.Add(tests)
	}
	for _, tests := range passing {
		f.Add(tests)
	}
	_, loaded := projectWith(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		root, _ := document.YAML.Parse([]byte(text))
		r := reader{new(document.Report), loaded}
		tests := r.readFile(root)
		if len(r.Problems) > 0 {
			return
		}
		for _, test := range tests {
			for _, s := range test.steps {
				if feed, isFeed := s.action.(*feed); isFeed && feed.at.dir == "" {
					t.Fatalf("line %d feeds no terminal", s.line)
				}
			}
			if err := (&run{recorders: map[port]*recorder{}}).wire(test, nil); err != nil {
				t.Fatal(err)
			}
		}
	})
}

// BenchmarkAnHour runs an hour of readings, one a second.
func BenchmarkAnHour(b *testing.B) {
	suite, err := Load(projectWith(b, withSteps("{emit: telemetry, value: {id: 1, t: 1}, times: 3600, every: 1s}", "{expect: warm, count: 1}")))
	for err == nil && b.Loop() {
		err = suite.Run(b.Context(), capsules.Builtin(), new(strings.Builder))
	}
	if err != nil {
		b.Fatal(err)
	}
}

func TestAFailureNamesTheFieldThatDiffers(t *testing.T) {
	out, _ := runFile(t, withSteps(
		"{emit: telemetry, values: [{id: 1, temp: 9}, {id: 2, temp: 9, at: {x: 1, y: 2}}]}",
		"{expect: telemetry, values: [{id: 1}, {id: 2, at: {x: 1, y: 3}}]}"))
	if !strings.Contains(out, "; signal 2 differs in at.y\n") {
		t.Errorf("it printed:\n%s", out)
	}
}
