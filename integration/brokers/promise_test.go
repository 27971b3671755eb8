package brokers_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
)

const devices = 1000

const coldStore = `
readings: {type: mqtt_in, topic: freezer/telemetry}
total: {type: accumulate, from: readings, initial: 0, update: state + input.n}
warm: {type: alarm, from: readings, key: input.id, raise: input.temp > -15}
hook: {type: http_out, from: warm, url: "${params.hook}"}
retained: {type: mqtt_out, from: warm, topic: "alarms/${input.key}", retain: true}`

func withHook(files map[string]string) moduletest.Options {
	files["params.yaml"] = "hook: http://127.0.0.1:1/\n"
	return moduletest.Options{Files: files}
}

func deviceOf(n int) string { return fmt.Sprint("f", n*7%devices) }

func isWarm(n int) bool { return rand.New(rand.NewPCG(uint64(n), 0)).IntN(4) == 0 }

func numberedReading(n int) string {
	temp := map[bool]int{true: -5, false: -20}[isWarm(n)]
	return fmt.Sprintf(`{"id":%q,"n":%d,"temp":%d}`, deviceOf(n), n, temp)
}

func TestTheColdStoreIsExactThroughKills(t *testing.T) {
	t.Parallel()
	coldStoreThroughKills(t, 10)
}

func TestSoakTheColdStoreIsExactThroughKills(t *testing.T) {
	if !rig.Long() {
		t.Skip("make soak runs it")
	}
	t.Parallel()
	coldStoreThroughKills(t, 200)
}

func coldStoreThroughKills(t *testing.T, kills int) {
	b, hook := newBroker(t, "mqtt").start(), newWebhook(t)
	h := hook.hostFor(b, withHook(services("main", coldStore))).connected()
	stop := b.device("freezers").stream("freezer/telemetry", numberedReading)
	random := rand.New(rand.NewPCG(22, 2))
	for range kills {
		hook.down.Store(random.IntN(3) == 0)
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond) // So that the kills fall anywhere.
		victim := []string{"", "", "mqtt", "http_client", "history"}[random.IntN(5)]
		if victim == "" {
			h = h.crash()
		} else {
			h.Kill(victim)
			h.WaitForRecovery(victim)
		}
	}
	hook.down.Store(false)
	count := stop()
	t.Logf("%d readings through %d kills", count, kills)

	sum := count * (count - 1) / 2
	moduletest.Eventually(t, "the total", func() bool { return h.total("total") >= sum })
	moduletest.Eventually(t, "the backlogs to be sent", func() bool { return *h.node("main/hook").Backlog+*h.node("main/retained").Backlog == 0 })
	if total := h.total("total"); total != sum {
		t.Errorf("the total is %d, not %d", total, sum)
	}
	h.wantEachNumberOnce(count)
	want := expectedChanges(count)
	got := map[string][]int{}
	for _, c := range hook.received() {
		got[c.Key.(string)] = append(got[c.Key.(string)], c.Value.N)
	}
	for key, changes := range want {
		if !reflect.DeepEqual(got[key], changes) {
			t.Fatalf("the webhook got the changes of %s at %v, not %v", key, got[key], changes)
		}
	}
	h.wantAgreement(b, want)
}

// expectedChanges gives the readings at which each device's alarm changes.
func expectedChanges(count int) map[string][]int {
	changes := map[string][]int{}
	for n := range count {
		earlier := changes[deviceOf(n)]
		if len(earlier) == 0 || isWarm(earlier[len(earlier)-1]) != isWarm(n) {
			changes[deviceOf(n)] = append(earlier, n)
		}
	}
	return changes
}

// recorded decodes the signals in an output's history. A gap fails the test.
func recorded[Signal any](h *host, instance string, query client.HistoryQuery) (all []Signal) {
	h.t.Helper()
	ref := terminal.Ref{Service: "main", Instance: instance, Terminal: terminal.Default}
	history := must(h.Client().History(h.t.Context(), ref, query))(h.t)
	defer history.Close()
	for {
		line, err := history.Next()
		if errors.Is(err, io.EOF) {
			return all
		}
		if err != nil || line.Gap == client.Lost && line.Cause == "" {
			h.t.Fatalf("the history of %s gave %+v, %v", instance, line, err)
		}
		if line.Gap == client.NoGap {
			var signal Signal
			must(0, json.Unmarshal(line.Value.AppendJSON(nil), &signal))(h.t)
			all = append(all, signal)
		}
	}
}

func (h *host) wantEachNumberOnce(count int) {
	h.t.Helper()
	readings := recorded[struct{ N int }](h, "readings", client.HistoryQuery{From: "-2h"})
	seen := make([]bool, count)
	for _, reading := range readings {
		if seen[reading.N] {
			h.t.Fatalf("the history has %d twice", reading.N)
		}
		seen[reading.N] = true
	}
	if len(readings) != count {
		h.t.Errorf("the history has %d of %d readings", len(readings), count)
	}
}

// wantAgreement checks each device's last change in the state, at its topic and in the history.
func (h *host) wantAgreement(b *broker, changes map[string][]int) {
	h.t.Helper()
	views := map[string]map[string]bool{"state": {}, "topic": {}, "history": {}}
	decode := func(text string) (c change) {
		must(0, json.Unmarshal([]byte(text), &c))(h.t)
		return c
	}
	for key, state := range must(h.Manage().InstanceState(h.t.Context(), "main", "warm", ""))(h.t).Keys {
		views["state"][key] = decode(string(state)).State
	}
	for _, message := range b.device("inspector").subscribe("alarms/#").await(len(changes)) {
		_, payload, _ := strings.Cut(message, " ")
		c := decode(payload)
		views["topic"][c.Key.(string)] = c.State
	}
	for _, c := range recorded[change](h, "warm", client.HistoryQuery{Last: true}) {
		views["history"][c.Key.(string)] = c.State
	}
	for key, at := range changes {
		for name, view := range views {
			if state, known := view[key]; !known || state != isWarm(at[len(at)-1]) {
				h.t.Fatalf("the %s of %s is %v (known: %v) after the changes at %v", name, key, state, known, at)
			}
		}
	}
}
