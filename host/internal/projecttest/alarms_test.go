package projecttest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/alarms"
	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/moduletest"
)

const (
	coldService = `
params: {limit: 5}
capsules:
  in: {type: relay}
  warm: {type: alarm, from: in, key: input.id, raise: input.t > params.limit, severity: critical, message: "${input.key} in ${input.value.room}"}
  hint: {type: alarm, from: in, key: input.id, raise: input.t < 0, severity: info}
  logic: {type: alarm, from: in, key: input.id, raise: input.t > params.limit, severity: none}
  brief: {type: relay}
  lost: {type: alarm, from: brief, key: input.id, raise: input.t > 5, forget_after: 10m}
`
	notifyService = `
params: {after: 15m}
capsules:
  in: {type: relay}
  now: {type: notices}
  again: {type: notices, repeat: 1h, severity: info}
  late: {type: notices, after: "${params.after}"}
  night: {type: notices, where: "text(input.key) == 'b'"}
  copy: {type: import, terminal: "*/warm", with_terminal: true}
  quiet: {type: alarm, raise: input > 0}
  own: {type: notices, alarms: [./*]}
`
	warmA = "{send: cold/in, value: {id: a, t: 9, room: x}}"
	coolA = "{send: cold/in, value: {id: a, t: 1, room: x}}"
	warmB = "{send: cold/in, value: {id: b, t: 9, room: y}}"
	ackA  = "{acknowledge: cold/warm, key: a}"
)

func runOnBoth(t *testing.T, tests string) (string, error) {
	t.Helper()
	dir := moduletest.WriteProject(t, "", map[string]string{
		"services/cold.yaml": coldService, "services/notify.yaml": notifyService, "tests/t.yaml": tests + "\nservices: [cold, notify]",
	})
	types := append(capsules.Builtin(), alarms.NoticesType())
	loaded, err := project.Check(dir, project.Options{Types: types})
	if err != nil {
		t.Fatal(err)
	}
	suite, err := Load(dir, loaded)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = suite.Run(t.Context(), types, &out)
	return out.String(), err
}

var noticeTests = map[string]string{
	"a rise is told at once, and its clearing after the group": withSteps(warmA,
		`{expect: now, value: {subject: "CRITICAL: a in x", text: "CRITICAL: a in x (cold/warm)", cleared: [], raised: [`+
			`{id: 1, service: cold, instance: warm, key: a, severity: critical, state: raised, since: "2026-01-01T00:00:00Z", value: {t: 9}}]}}`,
		"wait: 1s", coolA, "{at: 29s, expect_nothing: now}", `{at: 30s, expect: now, value: {subject: "Cleared: a in x", raised: [], cleared: [{id: 1, state: cleared}]}}`,
		"{at: 5h, expect_nothing: [now, late, night, own]}"),
	"every rise is told, however short, and also if it was acknowledged first": withSteps(warmB, "expect: now",
		warmA, coolA, warmA, coolA, ackA, "wait: 30s",
		`{expect: now, value: {text: "Raised and cleared: a in x (cold/warm, rose 2 times)", raised: [{id: 2}, {id: 3}], cleared: [{id: 2}, {id: 3}]}}`),
	"whoever was told of a rise is told of its clearing": withSteps(warmA, "at: 20m", ackA, "{shelve: cold, for: 1h}", coolA,
		"{expect: now, values: [{raised: [{}]}, {cleared: [{acknowledged: {by: test}, shelved: true}]}]}", "{expect: late, count: 2}"),
	"an acknowledgement ends escalation and reminders": withSteps(warmA, "at: 14m", ackA, "{at: 9h, expect_nothing: late}", "{expect: again, count: 1}"),
	"reminders keep their beat": withSteps(warmA, "{at: 2h59m, expect: again, count: 3}",
		`{at: 3h, expect: again, value: {text: "CRITICAL: a in x (cold/warm, unanswered for 3h0m)"}}`),
	"reminders and escalations have the latest reading": withSteps(warmA, "expect: again", "at: 10m", "{send: cold/in, value: {id: a, t: 14, room: x}}",
		"{at: 15m, expect: late, value: {raised: [{value: {t: 14}}]}}", "{at: 1h, expect: again, value: {raised: [{value: {t: 14}}]}}"),
	"an alarm that comes and goes escalates": withSteps(
		"{send: cold/in, values: [{id: a, t: 9, room: x}, {id: a, t: 1, room: x}], times: 4, every: 2m}",
		"{at: 15m59s, expect_nothing: late}", "at: 16m", warmA, coolA, "{expect: late, value: {raised: [{id: 5}]}}"),
	"the wait begins anew after an acknowledgement": withSteps(warmA, "at: 5m", coolA, ackA, "at: 10m", warmA,
		"{at: 24m59s, expect_nothing: late}", "{at: 25m, expect: late, value: {raised: [{id: 2}]}}"),
	"a wait that runs out within a group is told, though it clears": withSteps(warmB, "wait: 10s", warmA, "{at: 15m, expect: late, count: 1}",
		"at: 15m20s", coolA, "{at: 15m30s, expect: late, value: {raised: [{key: a}], cleared: [{key: a}]}}"),
	"severity and where choose": withSteps("{send: cold/in, value: {id: c, t: -1}}", `{expect: again, value: {text: "INFO: cold/hint: c"}}`,
		"expect_nothing: now", warmA, warmB, "{expect: night, value: {raised: [{key: b}]}}"),
	"a message that cannot be decided is the default one": withSteps("{send: cold/in, value: {id: 7.0, t: 9}}",
		`{expect: now, value: {subject: "CRITICAL: cold/warm: 7", raised: [{key: 7}]}}`),
	"a shelf mutes only what it covers, and only for its time": withSteps("{shelve: cold, key: a, from: 1h, for: 1h}", "at: 1h", warmA, warmB,
		"{expect: now, value: {raised: [{key: b}]}}", "{at: 1h59m59s, expect_nothing: now}", "{at: 2h, expect: now, value: {raised: [{id: 1, shelved: null}]}}"),
	"what clears under its shelf is never told": withSteps("{shelve: warm, for: 1h}", warmA, "at: 30m", coolA, "{at: 3h, expect_nothing: [now, late]}"),
	"the end of a shelf takes an acknowledgement back": withSteps(warmA, "expect: now", ackA, "{shelve: warm, for: 1h}",
		"{at: 1h, expect: now, value: {raised: [{id: 1, state: raised}]}}", "{at: 1h14m, expect_nothing: late}", "{at: 1h15m, expect: late}"),
	"one shelf follows another without a notice": withSteps("{shelve: warm, for: 1h}", "{shelve: cold, from: 1h, for: 1h}", warmA,
		"{at: 1h59m, expect_nothing: now}", "{at: 2h, expect: now}"),
	"a key that is forgotten has not recovered": withSteps("{send: brief, value: {id: a, t: 9}}", "expect: now",
		`{at: 11m, expect: now, value: {subject: "No longer watched: cold/lost: a", cleared: [{forgotten: true}]}}`, "acknowledge: lost"),
	"an import has what the other service emits": withSteps(warmA, "{expect: copy, value: {terminal: cold/warm, payload: {key: a}}}"),
	"each service takes its own parameters":      withSteps(coolA, "{at: 1m, expect: notify/late}") + "\n  params: {limit: 0, after: 1m}",
}

func TestNotices(t *testing.T) {
	for name, tests := range noticeTests {
		out, err := runOnBoth(t, tests)
		if err != nil {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
	}
}

func TestNoticesInABlueprintSayWhoseAlarms(t *testing.T) {
	for properties, refused := range map[string]bool{"": true, ", alarms: [./*]": false} {
		dir := moduletest.WriteProject(t, "", map[string]string{
			"blueprints/site.yaml": "capsules:\n  warm: {type: alarm, raise: input > 8}\n  tell: {type: notices" + properties + "}", "services/north.yaml": "blueprint: site",
		})
		_, err := project.Check(dir, project.Options{Types: append(capsules.Builtin(), alarms.NoticesType())})
		if (err != nil) != refused || (refused && !strings.Contains(err.Error(), "tell.alarms: is required in a blueprint")) {
			t.Errorf("with %q: %v", properties, err)
		}
	}
}

func TestAPatternThatFitsNothingIsRefusedByACheckAndLoggedAtAStart(t *testing.T) {
	const cold = "capsules:\n  warm: {type: alarm, raise: input > 8}\n  logic: {type: alarm, raise: input > 0, severity: none}"
	for instance, want := range map[string]string{
		`{type: notices, alarms: [cold/warm, "*/warm", "cold/*", "*/*"]}`: "",
		`{type: notices, alarms: [cold/warm, cold/wram]}`:                 `it: "cold/wram" fits no alarm on the list, so it tells nobody anything; did you mean warm?`,
		`{type: notices, alarms: ["clod/*"]}`:                             "did you mean cold?",
		`{type: notices, alarms: [cold/logic]}`:                           "fits no alarm",
		`{type: notices, alarms: ["./*"]}`:                                `"notify/*" fits no alarm`,
		`{type: import, terminal: "*/warm/late"}`:                         "",
		`{type: import, terminal: "*/wram"}`:                              `it: "*/wram" fits no output of another service, so nothing is imported; did you mean warm?`,
		`{type: import, terminal: "*/it"}`:                                "fits no output",
	} {
		dir := moduletest.WriteProject(t, "", map[string]string{"services/cold.yaml": cold, "services/notify.yaml": "capsules:\n  it: " + instance})
		var log strings.Builder
		options := project.Options{Types: append(capsules.Builtin(), alarms.NoticesType()), Log: hclog.New(&hclog.LoggerOptions{Output: &log, Level: hclog.Warn})}
		_, err := project.Check(dir, options)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("the check of %s: %v", instance, err)
		}
		p, err := project.Open(dir, options)
		if err != nil {
			t.Fatal(err)
		}
		p.Close()
		if strings.Contains(log.String(), "fits no") != (want != "") {
			t.Errorf("the start with %s logged %q", instance, log.String())
		}
	}
}

func TestMistakesWithSeveralServices(t *testing.T) {
	for step, want := range map[string]string{
		"{send: in, value: 1}":                      "several services have an instance in; write cold/in or notify/in",
		"expect: cold/wram":                         `no instance "cold/wram"`,
		"{shelve: cold}":                            "for: is required",
		"{shelve: logic, for: 1h}":                  `has no alarm "logic"`,
		"{shelve: warm, key: [1], for: 1h}":         "the key must be a string or an int",
		"acknowledge: warm":                         "cold/warm: there is nothing to acknowledge",
		"{at: 2h, shelve: cold, from: 0s, for: 1h}": "would have ended",
	} {
		out, err := runOnBoth(t, withSteps(step, "expect_nothing: now"))
		if err == nil || !strings.Contains(out+err.Error(), want) {
			t.Errorf("%s: %v\n%s", step, err, out)
		}
	}
}
