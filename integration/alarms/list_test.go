package alarms_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/journal"
)

func TestAnOccurrenceFromItsRiseToTheReport(t *testing.T) {
	withAndWithoutHistory(t, func(t *testing.T, flags ...string) {
		dir := project(t, map[string]string{"cold": coldService})
		h := startIn(t, dir, flags...)
		rig.WantText(t, sigctl(t, h, "alarms"), "No alarms. Watching: 1 alarm, 0 keys.")
		h.Inject("cold/in", reading("a", 3), reading("b", 4), reading("calm", -9), reading("a", 5))
		wantList(t, h, "2 warm b raised", "1 warm a raised")
		if a := list(t, h).Alarms[1]; a.Message != "a is at 3 °C" || string(a.Value) != `{"id":"a","temp":5}` || a.Severity != manage.Critical {
			t.Errorf("the entry is %+v", a)
		}

		sigctl(t, h, "alarms", "ack", "1", "--note", "door shut")
		h.Inject("cold/in", reading("b", -1))
		wantList(t, h, "1 warm a acknowledged", "2 warm b cleared")
		rig.WantText(t, sigctl(t, h, "alarms", "cold/warm", "--state", "acknowledged"), "acknowledged by admin", "a is at 3 °C")
		if count := h.Metric(`sighost_alarms{service="cold",severity="critical",state="cleared"}`); count != 1 {
			t.Errorf("the metrics count %v", count)
		}
		rig.WantText(t, h.Get("/alarms/keys?search=AL"), `"key":"calm","state":false`, `"total":1`)

		h.Inject("cold/in", reading("b", 1), reading("a", -1))
		if _, complaint, status := trySigctl(t, h, "alarms", "ack", "2"); status != 1 || !strings.Contains(complaint, "no longer on the list: 2") {
			t.Errorf("an old id gave %d: %s", status, complaint)
		}
		sigctl(t, h, "stop", "cold")
		wantList(t, h, "3 warm b raised stale")
		h.Stop()

		h = startIn(t, dir, flags...)
		wantList(t, h, "3 warm b raised")
		var story []string
		for _, e := range events(t, h, "") {
			story = append(story, strings.TrimSpace(fmt.Sprintf("%s %d %s", e.Kind, e.ID, e.Note)))
		}
		if want := []string{"raised 1", "raised 2", "acknowledged 1 door shut", "cleared 2", "raised 3", "cleared 1"}; !slices.Equal(story, want) {
			t.Errorf("the journal has %q", story)
		}
		rows := rig.Decode[journal.Report](t, rig.Do(t, "GET", h.URL+"/alarms/report?from=-1h", "").Want(t, 200)).Rows
		if len(rows) != 3 || rows[0].AcknowledgedBy[0] != "admin" || rows[1].Rises != 2 || rows[2].Rises != 0 || rows[2].UnwatchedMs == 0 {
			t.Errorf("the report has %+v", rows)
		}
		rig.WantText(t, sigctl(t, h, "alarms", "report", "--from", "-1h", "--format", "text"), "UNWATCHED", "calm")
		rig.WantText(t, sigctl(t, h, "alarms", "journal", "--key", "a", "--format", "text"), "door shut")
	})
}

func TestTheListIsFollowedThroughARestartOfTheAPI(t *testing.T) {
	t.Parallel()
	h := startIn(t, project(t, map[string]string{"cold": coldService}))
	next, stop := iter.Pull2(h.Client().FollowAlarms(t.Context(), manage.AlarmQuery{}))
	defer stop()
	for total := range 3 {
		for page, err, _ := next(); page.Total != total; page, err, _ = next() {
			must(t, err)
		}
		if total == 1 {
			h.Kill("mgmt_http")
			h.WaitForRecovery("mgmt_http")
		}
		h.Inject("cold/in", reading(fmt.Sprint(total), 1))
	}
	_, err := rig.Try("GET", fmt.Sprintf("%s/alarms?after=%d", h.URL, list(t, h).Version-1), "")
	must(t, err)
}

func TestAShelfMutesAndThenAnnounces(t *testing.T) {
	t.Parallel()
	hook := newWebhook(t)
	h := startIn(t, project(t, map[string]string{"cold": coldService, "notify": notifyService(hook, "group: 0")}), "--module", "http_client")
	rig.WantText(t, sigctl(t, h, "alarms", "shelve", "cold", "--key", "a", "--for", "1h", "--note", "cleaning"), "cold/*", "cleaning")
	sigctl(t, h, "alarms", "shelve", "cold/warm", "--from", time.Now().Add(48*time.Hour).Format("2006-01-02 15:04"), "--for", "1d")
	h.Inject("cold/in", reading("a", 1), reading("b", 1))
	wantList(t, h, "2 warm b raised", "1 warm a raised shelved")
	moduletest.Eventually(t, "the notice of b alone", func() bool { return slices.Equal(hook.told("/chat"), []int64{2}) })

	sigctl(t, h, "alarms", "shelve", "cold/warm", "--key", "a", "--for", "1s")
	sigctl(t, h, "alarms", "unshelve", "1")
	moduletest.Eventually(t, "the notice of a", func() bool { return slices.Equal(hook.told("/chat"), []int64{1, 2}) })
	if shelves := list(t, h).Shelves; len(shelves) != 1 || shelves[0].Active || len(events(t, h, "event=shelved,unshelved")) != 4 {
		t.Errorf("the shelves are %+v, and the journal has %+v", shelves, events(t, h, ""))
	}
}

func TestWhereIsTestedOnTheLatestReading(t *testing.T) {
	t.Parallel()
	hook := newWebhook(t)
	notify := notifyService(hook, "group: 0, repeat: 1s, where: input.value.temp > 10")
	h := startIn(t, project(t, map[string]string{"cold": coldService, "notify": notify}), "--module", "http_client")
	h.Inject("cold/in", reading("a", 3), reading("a", 12))
	moduletest.Eventually(t, "a notice and its reminder", func() bool { return len(hook.got("/chat")) >= 2 })
	wantValue := `{"id":"a","temp":12}`
	if told := hook.got("/chat")[1].Raised[0]; string(told.Value) != wantValue {
		t.Errorf("the reminder has %s, want %s", told.Value, wantValue)
	}
}

func notifyService(hook *webhook, properties string) string {
	return fmt.Sprintf("capsules:\n  at_once: {type: notices, %s}\n  chat: {type: http_out, from: at_once, url: %s/chat}\n", properties, hook.URL)
}

func TestEntriesFollowTheirAlarmThroughApplies(t *testing.T) {
	t.Parallel()
	hook := newWebhook(t)
	dir := project(t, map[string]string{"cold": coldService, "notify": notifyService(hook, "group: 0")})
	h := startIn(t, dir, "--module", "http_client")
	apply := func(service string) {
		writeFile(t, filepath.Join(dir, "services", "cold.yaml"), service)
		sigctl(t, h, "apply")
	}
	h.Inject("cold/in", reading("a", 1), reading("b", 1), reading("c", 1))
	sigctl(t, h, "alarms", "ack", "1")
	moduletest.Eventually(t, "three rises", func() bool { return len(hook.told("/chat")) == 3 })
	sigctl(t, h, "alarms", "shelve", "cold/warm", "--key", "b", "--for", "1h")

	renamed := strings.Replace(coldService, "warm:", "hot:", 1)
	apply(renamed)
	wantList(t, h, "3 hot c raised", "1 hot a acknowledged", "2 hot b raised shelved")
	apply(strings.Replace(renamed, "critical", "info", 1))
	if a := list(t, h).Alarms[0]; a.ID != 3 || a.Severity != manage.Info {
		t.Errorf("with another severity the first entry is %+v", a)
	}
	sigctl(t, h, "reset", "cold", "--key", "c")
	wantList(t, h, "1 hot a acknowledged", "3 hot c cleared forgotten", "2 hot b raised shelved")
	moduletest.Eventually(t, "the notice of c", func() bool {
		return slices.ContainsFunc(hook.got("/chat"), func(n notice) bool { return n.Subject == "No longer watched: c is at 1 °C" })
	})

	must(t, os.Remove(filepath.Join(dir, "services", "cold.yaml")))
	sigctl(t, h, "apply")
	wantList(t, h, "3 hot c cleared stale forgotten", "1 hot a cleared stale forgotten", "2 hot b cleared shelved stale forgotten")
	sigctl(t, h, "alarms", "ack", "--all")
	wantList(t, h)
	if told := hook.told("/chat"); len(told) != 3 {
		t.Errorf("the rises %v were told", told)
	}
}

func TestKeysThatWereRaisedBeforeTheyWereListed(t *testing.T) {
	t.Parallel()
	dir := project(t, map[string]string{"cold": strings.Replace(coldService, "critical", "none", 1)})
	h := startIn(t, dir)
	h.Inject("cold/in", reading("a", 1), reading("b", -1))
	wantList(t, h)
	h.Stop()
	writeFile(t, filepath.Join(dir, "services", "cold.yaml"), coldService)
	h = startIn(t, dir)
	moduletest.Eventually(t, "the entry", func() bool { return list(t, h).Total > 0 })
	wantList(t, h, "1 warm a raised")
}

func TestTheReportCountsWhatWasNotWatched(t *testing.T) {
	withAndWithoutHistory(t, func(t *testing.T, flags ...string) {
		dir := project(t, map[string]string{"cold": coldService})
		h := startIn(t, dir, flags...)
		unwatched := func() (a, b time.Duration) {
			rows := rig.Decode[journal.Report](t, rig.Do(t, "GET", h.URL+"/alarms/report?from=-1h", "").Want(t, 200)).Rows
			return time.Duration(rows[0].UnwatchedMs) * time.Millisecond, time.Duration(rows[1].UnwatchedMs) * time.Millisecond
		}
		const lapse = 300 * time.Millisecond
		h.Inject("cold/in", reading("a", -1), reading("b", -1), value.MapOf(value.Pair("id", value.String("b"))))
		time.Sleep(lapse)
		h.Inject("cold/in", reading("b", -1))
		a, unjudged := unwatched()
		if a != 0 || unjudged < lapse {
			t.Errorf("with readings of b that could not be judged: %v and %v", a, unjudged)
		}
		h.Signal(syscall.SIGKILL)
		h.Wait()
		time.Sleep(lapse)
		h = startIn(t, dir, flags...)
		if a, b := unwatched(); a < lapse || b < unjudged+lapse {
			t.Errorf("after a crash: %v and %v", a, b)
		}
	})
}

func TestALimitedTokenHasNothingOfAnotherSite(t *testing.T) {
	withAndWithoutHistory(t, func(t *testing.T, flags ...string) {
		file, tokens := tokenFile(t, []string{"admin"}, []string{"operator", "north/*/*", "--name", "North shift"}, []string{"read"}, []string{"operator", "south/in/*"})
		dir := project(t, map[string]string{"north": coldService, "south": coldService})
		h := moduletest.Start(t, moduletest.Options{Token: tokens[0], Args: slices.Concat([]string{"-p", dir}, file, flags)})
		as := func(token int, method, path, body string) rig.Response {
			return rig.Do(t, method, h.URL+path, body, "Authorization", "Bearer "+tokens[token])
		}
		h.Inject("north/in", reading("n", 1))
		before := rig.Decode[manage.Alarms](t, as(1, "GET", "/alarms", ""))
		h.Inject("south/in", reading("secret", 1))
		as(0, "POST", "/alarms/shelves", `{"service": "south", "key": "secret", "for": "1h"}`).Want(t, 201)

		after := rig.Decode[manage.Alarms](t, as(1, "GET", "/alarms", ""))
		if after.Version != before.Version || after.Newest != 1 || after.Watching.Alarms != 1 || after.Caller.Name != "North shift" {
			t.Errorf("the list was %+v, and is %+v", before, after)
		}
		as(1, "GET", "/alarms?service=south", "").WantError(t, fault.Forbidden)
		as(1, "POST", "/alarms/shelves", `{"service": "south", "for": "1h"}`).WantError(t, fault.Forbidden)
		as(3, "POST", "/alarms/shelves", `{"service": "south", "for": "1h"}`).WantError(t, fault.Forbidden)
		as(1, "DELETE", "/alarms/shelves/1", "").WantError(t, fault.NotFound)
		as(2, "POST", "/alarms/acknowledge", `{"ids": [1]}`).WantError(t, fault.Forbidden, "operator")
		rig.WantText(t, as(1, "POST", "/alarms/acknowledge", `{"ids": [2]}`).Body, `"acknowledged":[]`)
		rig.WantText(t, as(1, "POST", "/alarms/acknowledge", `{"filter": {}, "through": 9}`).Body, `"acknowledged":[1]`)
		wantList(t, h, "1 warm n acknowledged", "2 warm secret raised shelved")

		for _, path := range []string{"/alarms", "/alarms/keys", "/alarms/journal", "/alarms/report", "/alarms/report?format=csv", "/metrics"} {
			if body := as(1, "GET", path, "").Want(t, 200).Body; strings.Contains(body, "south") || strings.Contains(body, "secret") || !strings.Contains(body, "north") {
				t.Errorf("%s shows %s", path, body)
			}
		}
		rig.WantText(t, as(1, "GET", "/alarms/journal", "").Body, `"by":"North shift"`)
		h.WaitForLog(`name="North shift"`)
	})
}

func TestBadRequestsAreNamedAndChangeNothing(t *testing.T) {
	t.Parallel()
	h := startIn(t, project(t, map[string]string{"cold": coldService + "  whole: {type: alarm, from: in, raise: input.temp > 99}\n"}))
	h.Inject("cold/in", reading("a", 1))
	long := strings.Repeat("x", 1025)
	for _, c := range []struct {
		path, body string
		code       fault.Code
		text       string
	}{
		{"/shelves", `{"service": "cold"}`, fault.BadRequest, "must end: give for"},
		{"/shelves", `{"service": "cold", "for": "soon"}`, fault.BadRequest, `"soon" is no duration`},
		{"/shelves", `{"service": "cold", "for": "0s"}`, fault.BadRequest, "above 0"},
		{"/shelves", `{"service": "cold", "for": "400d"}`, fault.BadRequest, "366 days"},
		{"/shelves", `{"service": "cold", "for": "1h", "from": "2020-01-01T00:00:00Z"}`, fault.BadRequest, "would have ended"},
		{"/shelves", `{"service": "cold", "for": "1h", "from": "monday"}`, fault.BadRequest, "monday"},
		{"/shelves", `{"service": "cold", "for": "1h", "kye": "a"}`, fault.BadRequest, "kye"},
		{"/shelves", `{"service": "cold", "for": "1h", "key": "` + long + `"}`, fault.BadRequest, "limit is 1024"},
		{"/shelves", `{"service": "cold", "for": "1h", "note": "` + long + `"}`, fault.BadRequest, "limit is 1000"},
		{"/shelves", `{"service": "cold", "instance": "whole", "key": 1, "for": "1h"}`, fault.BadRequest, "has no keys"},
		{"/shelves", `{"for": "1h"}`, fault.BadRequest, "needs a service"},
		{"/shelves", `{"service": "clod", "for": "1h"}`, fault.NotFound, "clod"},
		{"/shelves", `{"service": "cold", "instance": "wram", "for": "1h"}`, fault.NotFound, "wram"},
		{"/acknowledge", `{}`, fault.BadRequest, "either ids"},
		{"/acknowledge", `{"filter": {}}`, fault.BadRequest, "needs through"},
		{"/acknowledge", `{"filter": {"severity": "bad"}, "through": 1}`, fault.BadRequest, "severity"},
		{"/acknowledge", `{"ids": [1], "note": "` + long + `"}`, fault.BadRequest, "limit is 1000"},
		{"/acknowledge", `{"ids": [1, 77]}`, fault.NotFound, "77"},
	} {
		rig.Do(t, "POST", h.URL+"/alarms"+c.path, c.body).WantError(t, c.code, c.text)
	}
	for query, text := range map[string]string{"state=open": "open", "limit=-1": "limit", "limit=10001": "10000", "servcie=cold": "servcie"} {
		rig.Do(t, "GET", h.URL+"/alarms?"+query, "").WantError(t, fault.BadRequest, text)
	}
	rig.Do(t, "POST", h.URL+"/alarms/journal", "{}").WantError(t, fault.MethodNotAllowed)
	if _, err := h.Manage().Unshelve(t.Context(), 1); !errors.Is(err, fault.NotFound) {
		t.Errorf("a shelf was made: %v", err)
	}
	if _, _, status := trySigctl(t, h, "alarms", "clod"); status != 5 {
		t.Errorf("a misspelt service ended with %d", status)
	}
	wantList(t, h, "1 warm a raised")
}

const hostileKey = "=1+1\"\r\nBcc: thief@example.com\r\n.\r\n\x1b[2J=?utf-8?q?x?="

func TestWhatPeopleWriteStaysText(t *testing.T) {
	t.Parallel()
	hook := newWebhook(t)
	notify := strings.Replace(notifyService(hook, "group: 0"), "/chat}", `/chat, body: '{"text": "${input.text}"}'}`, 1)
	h := startIn(t, project(t, map[string]string{"cold": coldService, "notify": notify}), "--module", "http_client")
	h.Inject("cold/in", reading(hostileKey, 1))
	sigctl(t, h, "alarms", "ack", "1", "--note", hostileKey)
	moduletest.Eventually(t, "the notice", func() bool { return len(hook.got("/chat")) == 1 })
	rig.WantText(t, hook.got("/chat")[0].Text, hostileKey)

	table, err := csv.NewReader(strings.NewReader(sigctl(t, h, "alarms", "journal", "--event", "raised,acknowledged", "--format", "csv"))).ReadAll()
	must(t, err)
	if len(table) != 3 || slices.ContainsFunc(slices.Concat(table...), func(cell string) bool { return strings.HasPrefix(cell, "=") }) {
		t.Errorf("the CSV is %q", table)
	}
	if shown := sigctl(t, h, "alarms") + sigctl(t, h, "alarms", "journal", "--format", "text") + h.Log(); strings.ContainsAny(shown, "\x1b\r") {
		t.Errorf("a terminal would act on %q", shown)
	}
}

func TestAPowerCutIsAFewShortMessagesAndOneCommand(t *testing.T) {
	t.Parallel()
	hook := newWebhook(t)
	dir := project(t, map[string]string{"cold": coldService, "notify": notifyService(hook, "group: 3s")})
	h := startIn(t, dir, "--module", "http_client", "--public-url", "https://plant.example.com")
	for part := range 5 {
		var readings []value.Value
		for i := range 100 {
			readings = append(readings, reading(fmt.Sprint("freezer-", 100*part+i), 4))
		}
		h.Inject("cold/in", readings...)
	}
	moduletest.Eventually(t, "all rises to be told", func() bool { return len(hook.told("/chat")) == 500 })
	notices := hook.got("/chat")
	for _, n := range notices {
		if len(notices) > 4 || len(n.Text) > 600 || !strings.HasSuffix(n.Text, fmt.Sprint("\nhttps://plant.example.com/ui/#alarm=", n.Raised[0].ID)) {
			t.Errorf("one of %d notices is %s", len(notices), n.Text)
		}
	}

	_, hint, _ := trySigctl(t, h, "alarms")
	_, command, _ := strings.Cut(hint, ": sigctl ")
	h.Inject("cold/in", reading("freezer-0", -1), reading("freezer-0", 4), reading("later", 4))
	rig.WantText(t, sigctl(t, h, strings.Fields(command)...), "acknowledged 499 alarms")
	page, err := h.Manage().Alarms(t.Context(), manage.AlarmQuery{AlarmFilter: manage.AlarmFilter{State: manage.AlarmRaised}})
	if err != nil || page.Total != 2 || page.Alarms[1].ID != 501 {
		t.Errorf("still raised are %+v: %v", page.Alarms, err)
	}
}

func TestAModulesAlarmIsListed(t *testing.T) {
	t.Parallel()
	service := "capsules:\n  in: {type: relay}\n  leak: {type: leak, from: in, severity: critical, message: 'water at ${input.key}'}\n"
	h := moduletest.Start(t, moduletest.Options{
		Files: map[string]string{"services/cellar.yaml": service}, Modules: []string{moduletest.Build(t, "testdata/sig-leak")},
	})
	h.Inject("cellar/in", reading("drain", 1))
	moduletest.Eventually(t, "the rise", func() bool { return list(t, h).Total == 1 })
	if a := list(t, h).Alarms[0]; a.Message != "water at drain" || a.Severity != manage.Critical {
		t.Errorf("the entry is %+v", a)
	}
	h.Inject("cellar/in", reading("drain", 0))
	moduletest.Eventually(t, "the clearing", func() bool { return list(t, h).Alarms[0].State == manage.AlarmCleared })
}

func TestTheJavaScriptClient(t *testing.T) {
	t.Parallel()
	h := startIn(t, project(t, map[string]string{"cold": coldService}))
	rig.NodeTests(t, rig.Path("integration", "alarms", "client.test.js"), "SIGHOST_URL="+h.URL)
}
