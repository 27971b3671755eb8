package replay_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

const warm = "{type: alarm, from: readings, key: input.key, raise: input.celsius > params.limit, for: 10m}"

type host struct {
	*moduletest.Host
	t *testing.T
}

func start(t *testing.T, service string, args ...string) host {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	files := map[string]string{"params.yaml": "limit: -20\n", "services/cold.yaml": service}
	return host{moduletest.Start(t, moduletest.Options{Files: files, Modules: []string{"history", self}, Args: args}), t}
}

func (h host) send(instance string, lines []string) {
	h.t.Helper()
	_, err := h.Client().Send(h.t.Context(), terminal.Ref{Service: "cold", Instance: instance}, strings.NewReader(strings.Join(lines, "\n")))
	must(h.t, err)
}

func (h host) waitForHistory(signals int) {
	h.t.Helper()
	moduletest.Eventually(h.t, "the history", func() bool {
		list, err := h.Client().HistoryList(h.t.Context())
		must(h.t, err)
		left := signals
		for _, kept := range list.Terminals {
			left -= int(kept.Signals)
		}
		return left <= 0
	})
}

func (h host) rewrite(service string) {
	h.t.Helper()
	must(h.t, os.WriteFile(filepath.Join(h.Project, "services", "cold.yaml"), []byte(service), 0o600))
}

func (h host) sigctl(args ...string) outcome {
	return run(h.t, nil, "sigctl", append([]string{"-a", h.URL}, args...)...)
}

func table(recorded, replayed int, keys string) string {
	return "ALARM      RECORDED  REPLAYED  KEYS THAT DIFFER\n" + strings.TrimSpace(fmt.Sprintf("cold/warm  %-8d  %-8d  %s", recorded, replayed, keys)) + "\n"
}

// startWithAWeek has a history whose readings and changes were seen over a week, as by a service with the limit -20.
func startWithAWeek(t *testing.T) (host, []reading) {
	t.Helper()
	h := start(t, "capsules:\n  readings: {type: past}\n  warm: {type: past}\n")
	readings := weekOfReadings()
	var lines, changes []string
	for _, r := range readings {
		lines = append(lines, fmt.Sprintf("[%d,%s]", r.at.UnixMilli(), r.json()))
	}
	for _, c := range changesOf(readings, -20) {
		changes = append(changes, fmt.Sprintf(`[%d,{"key":%q,"state":%v}]`, c.at.UnixMilli(), c.key, c.state))
	}
	h.send("readings", lines)
	h.send("warm", changes)
	h.waitForHistory(len(lines) + len(changes))
	h.rewrite("capsules:\n  readings: {type: past}\n  warm: " + warm + "\n")
	return h, readings
}

func TestWouldMinus18HaveBeenABetterLimit(t *testing.T) {
	t.Parallel()
	h, readings := startWithAWeek(t)
	recorded, better := risesOf(readings, -20), risesOf(readings, -18)
	if better == 0 || better >= recorded {
		t.Fatalf("the readings give %d and %d rises, which prove nothing", recorded, better)
	}
	h.sigctl("replay", "cold", "--from", "-7d").want(t, table(recorded, recorded, ""))
	h.sigctl("replay", "cold", "--from", "-7d", "--param", "limit=-18").want(t, table(recorded, better, "dairy, fish, meat"))

	t.Log("a span that begins in the middle of an excursion")
	changes := changesOf(readings, -20)
	middle := len(changes) / 2
	rise := changes[middle+slices.IndexFunc(changes[middle:], func(c change) bool { return c.state })]
	for _, from := range []time.Time{rise.at.Add(-time.Minute), rise.at.Add(time.Second)} {
		later := slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return !c.state || c.at.Before(from) })
		h.sigctl("replay", "cold", "--from", from.Format(time.RFC3339)).want(t, table(len(later), len(later), ""))
	}

	t.Log("the same week through a pipe")
	week := h.sigctl("history", "cold/readings", "--from", "-7d", "--by", "t", "--format", "json").stdout
	self, err := os.Executable()
	must(t, err)
	replayed := run(t, strings.NewReader(week), "sighost", "-p", h.Project, "--module", self, "--replay", "-", "--param", "limit=-18")
	if got := strings.Count(replayed.stdout, `"state":true`); got != better {
		t.Errorf("got %d rises, want %d: %s", got, better, replayed.stderr)
	}
}

func TestAnUnchangedServiceWithLateReadingsShowsNoDifference(t *testing.T) {
	t.Parallel()
	h := start(t, "capsules:\n  uplink: {type: relay}\n  readings: {type: timestamp, from: uplink, time: input.ts}\n  warm: "+warm+"\n")
	readings := weekOfReadings()
	var lines []string
	for _, r := range readings {
		lines = append(lines, r.json())
	}
	h.send("uplink", lines)
	rises := risesOf(readings, -20)
	h.sigctl("replay", "cold").want(t, table(rises, rises, ""))
	h.sigctl("replay", "cold", "--param", "limit=-18").want(t, table(rises, risesOf(readings, -18), "dairy, fish, meat"))
}

func TestADraftIsReplayedAndChangesNothing(t *testing.T) {
	t.Parallel()
	h, readings := startWithAWeek(t)
	h.sigctl("apply", "cold")
	stored := h.Get("/services/cold/config")
	draft := `{"capsules": {"readings": {"type": "past"}, "ticks": {"type": "ticker", "interval": "1h"},
		"hot": {"type": "alarm", "from": "readings", "key": "input.key", "raise": "input.celsius > -18", "for": "10m"},
		"odd": {"type": "alarm", "from": "readings", "raise": "input.degrees > 0"}}}`
	result, err := h.Manage().Replay(t.Context(), "cold", manage.ReplayRequest{From: "-7d", Document: []byte(draft)}, nil)
	must(t, err)
	var rows []string
	for _, a := range result.Alarms {
		rows = append(rows, fmt.Sprint(a.Alarm, " ", *a.Recorded, a.Replayed, len(a.Keys)))
	}
	want := []string{fmt.Sprint("cold/hot 0 ", risesOf(readings, -18), 4), "cold/odd 0 0 0", fmt.Sprint("cold/warm ", risesOf(readings, -20), 0, 4)}
	if !slices.Equal(rows, want) || result.Signals != int64(len(readings)) || result.Progress != 1 {
		t.Errorf("got %q, want %q, in %+v", rows, want, result)
	}
	rig.WantText(t, strings.Join(result.Notes, "\n"), fmt.Sprintf("cold/odd could not use %d of its signals", len(readings)), "degrees is missing", "the history begins at")
	if h.Get("/services/cold/config") != stored {
		t.Error("the draft was stored")
	}

	t.Run("from JavaScript", func(t *testing.T) {
		rig.NodeTests(t, rig.Path("integration", "js", "replay.test.js"), "SIG_URL="+h.URL, fmt.Sprint("RISES=", risesOf(readings, -18)))
	})
}

func TestWhatCannotBeReplayedIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	const service = "capsules:\n  readings: {type: relay}\n  warm: " + warm + "\n"
	h := start(t, service, "--set", "history.terminals=cold/readings/*")
	h.sigctl("replay", "cold").wantRefusal(t, 5, "no source of the service")
	h.Inject("cold/readings", value.MapOf(value.Pair("key", value.String("a")), value.Pair("celsius", value.Int(-30))))
	h.sigctl("replay", "cold").want(t, "ALARM      RECORDED  REPLAYED  KEYS THAT DIFFER\ncold/warm  -         0\n")

	h.sigctl("replay", "colt").wantRefusal(t, 5, `no service "colt"`)
	h.sigctl("replay", "cold", "--param", "limt=3").wantRefusal(t, 2, `no parameter "limt"`)
	h.sigctl("replay", "cold", "--param", "limit=cold").wantRefusal(t, 2, "must be of type int")
	h.sigctl("replay", "cold", "--from", "yesterday").wantRefusal(t, 2, "from must be a time")
	h.sigctl("replay", "cold", "--from", "-9d", "--to", "-8d").wantRefusal(t, 1, "no signal of the service in that time")
	rig.Do(t, http.MethodPost, h.URL+"/services/cold/replays", `{"document":{"capsules":{"a":{"type":"nope"}}}}`).WantError(t, fault.InvalidConfig, "nope")
	rig.Do(t, http.MethodPost, h.URL+"/services/cold/replays", `{"form":"-1d"}`).WantError(t, fault.BadRequest, "form")
	h.sigctl("modules", "stop", "history")
	h.sigctl("replay", "cold").wantRefusal(t, 3, "history is not running")

	without := moduletest.Start(t, moduletest.Options{Project: rig.Path("examples", "counter")})
	run(t, nil, "sigctl", "-a", without.URL, "replay", "main").wantRefusal(t, 5, "--module history")
}

func TestTwoReplaysRunAtATimeAndNoneHoldsUpAStop(t *testing.T) {
	t.Parallel()
	h := start(t, "capsules:\n  readings: {type: past}\n")
	h.send("readings", []string{fmt.Sprintf("[%d,1]", time.Now().Add(-6*24*time.Hour).UnixMilli())})
	h.waitForHistory(1)
	endless := `{"from":"-7d","document":{"capsules":{"readings":{"type":"past"},"fast":{"type":"ticker","interval_ms":1}}}}`
	begin := func() rig.Response { return rig.Do(t, http.MethodPost, h.URL+"/services/cold/replays", endless) }
	first := rig.Decode[manage.Replay](t, begin().Want(t, http.StatusAccepted))

	ctx, cancel := context.WithCancel(t.Context())
	_, err := h.Manage().Replay(ctx, "cold", rig.Decode[manage.ReplayRequest](t, rig.Response{Body: endless}), func(manage.Replay) {
		begin().WantError(t, fault.Unavailable, "2 replays are running")
		cancel()
	})
	if err == nil || !errors.Is(ctx.Err(), context.Canceled) {
		t.Fatalf("the second replay gave %v", err)
	}
	begin().Want(t, http.StatusAccepted)
	rig.Do(t, http.MethodDelete, h.URL+"/replays/"+first.ID, "").Want(t, http.StatusOK)
	rig.Do(t, http.MethodGet, h.URL+"/replays/"+first.ID, "").WantError(t, fault.NotFound, "no replay")
	h.Stop()
}
