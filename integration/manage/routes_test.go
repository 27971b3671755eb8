package manage_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

// tour visits every route. In an answer, D stands for the default terminal, and … for any text.
var tour = []struct {
	request, body string
	status        int
	answer        string
}{
	{"GET /openapi.json", "", 200, `…"openapi":"3.1.0"…`},
	{"GET /system", "", 200, `{"version":"…","uptime_seconds":…,"modules":["http_server","mgmt_http","signal_feed"],"state":{"kept":true,"dir":"…/.state"}}`},
	{"GET /capsules", "", 200, `{"capsules":[{"name":"accumulate",…{"name":"ticker","category":…"inputs":[],"outputs":["count"],` +
		`"properties":[{"name":"interval_ms","type":"int","required":false,"default":1000,"min":1,…`},
	{"GET /modules", "", 200, `{"modules":[{"name":"http_server","version":"…","state":"running","since":…,"pid":…,"restarts":0,"memory_bytes":…,"cpu_seconds":…,"role":"read","sandboxed":false,"path":"…/sig-http-server","sha256":"…`},
	{"POST /modules/signal_feed/restart", "", 200, `{"name":"signal_feed","state":"running"}`},
	{"POST /modules/signal_feed/stop", "", 200, `{"name":"signal_feed","state":"stopped"}`},
	{"POST /modules/signal_feed/start", "", 200, `{"name":"signal_feed","state":"running"}`},
	{"POST /system/apply", "", 200, `{"dry_run":false,"changes":[]}`},
	{"POST /modules/nope/restart", "", 404, `{"error":"not_found",…`},

	{"GET /services", "", 200, `{"services":[{"name":"main","state":"running","dirty":false,"instances":2,"failed":0},{"name":"spare","state":"stopped","dirty":false,"instances":1,"failed":0}]}`},
	{"GET /services/main", "", 200, `{"name":"main","state":"running","dirty":false,"instances":[` +
		`{"name":"Big","configuration":"Big","type":"filter","inputs":["D"],"outputs":["true","false"],"failed":0},` +
		`{"name":"In","configuration":"In","type":"relay","inputs":["D"],"outputs":["D"],"failed":0}],` +
		`"links":[{"from":{"instance":"In","terminal":"D"},"to":{"instance":"Big","terminal":"D"}}],"keep_state":false}`},
	{"GET /services/mian", "", 404, `{"error":"not_found","message":"no service \"mian\"; the services are: main, spare; did you mean main?"}`},
	{"GET /services/main/instances/Big", "", 200, `{"name":"Big","service":"main","configuration":"Big","type":"filter","properties":{"condition":"input > 10"}}`},
	{"GET /services/main/instances/In", "", 200, `…"properties":{}}`},
	{"GET /services/main/instances/big", "", 404, `…it has: In, Big; did you mean Big?"}`},
	{"GET /services/main/instances/In/state", "", 200, `{"service":"main","instance":"In"}`},
	{"GET /services/main/instances/In/state?key=7", "", 404, `…no state for the key \"7\"…`},
	{"PUT /services/main/instances/In/state", "1", 422, `{"error":"invalid_config",…`},
	{"DELETE /services/main/instances/In/state", "", 200, `{"service":"main","instances":[…]}`},
	{"DELETE /services/main/state", "", 200, `{"service":"main","instances":[…]}`},
	{"GET /readyz", "", 200, `{"ready":true,"problems":[]}`},
	{"POST /expressions/try", `{"expression":"input + 1","input":1}`, 200, `{"value":2,"input":1}`},
	{"POST /services/new/check", `{"capsules":{"a":{"type":"relay","from":"7"}}}`, 200, `{"problems":[{"field":"capsules.a.from","line":4,"message":"no instance \"7\" in this service; it has: a"}],"changes":[]}`},
	{"POST /services/main/load", "", 200, `{"name":"main","config":` + mainService + `,"dirty":false}`},
	{"GET /services/main/converted", "", 200, `{"name":"main","config":{…"capsules":{…`},
	{"POST /services/main/apply?dry_run=true", "", 200, `{"dry_run":true,"changes":[]}`},
	{"GET /services/main/config", "", 200, `{"name":"main","config":` + mainService + `,"dirty":false}`},

	{"POST " + input, "11", 202, `{"accepted":1}`},
	{"POST /services/main/instances/In/inputs/x", "11", 404, `…no input \"x\" at main/In; its inputs are: __default…`},
	{"POST /services/main/start", "", 409, `{"error":"already_running",…`},
	{"POST /services/main/stop", "", 200, `{"name":"main","state":"stopped"}`},
	{"POST /services/main/stop", "", 200, `{"name":"main","state":"stopped"}`},
	{"POST " + input, "11", 409, `{"error":"not_running",…`},
	{"POST /services/main/start", "", 200, `{"name":"main","state":"running"}`},
	{"POST /services/main/restart", "", 200, `{"name":"main","state":"running"}`},
	{"GET /metrics", "", 200, "…sighost_http_server_requests_total …sighost_module_restarts_total{module=\"signal_feed\"} 1\n" +
		"…sighost_service_queue_depth{service=\"main\"} 0\n…sighost_service_signals_total{service=\"main\"} 2\n…sighost_taps 0"},

	{"PUT /configurations/Tick", `{"type":"ticker"}`, 201, `{"name":"Tick","config":{"type":"ticker"}}`},
	{"PUT /configurations/Tick", `{"type":"ticker","attr_value":{}}`, 200, `{"name":"Tick","config":{"type":"ticker","attr_value":{}}}`},
	{"PATCH /configurations/Tick", `{"attr_value":{"interval_ms":0}}`, 422, `{"error":"invalid_config","message":"…at least 1…","field":"attr_value.interval_ms"}`},
	{"PATCH /configurations/Tick", `{"attr_value":{"interval_ms":500}}`, 200, `{"name":"Tick","config":{"type":"ticker","attr_value":{"interval_ms":500}}}`},
	{"PUT /services/clock", `{"execution":[{"name":"Tock"}]}`, 422, `…"field":"execution[0].name"}`},
	{"PUT /services/clock", `{"execution":`, 400, `{"error":"bad_request",…line 1…`},
	{"PUT /services/clock", `{"auto_start":true,"execution":[{"name":"Tick"}]}`, 201, `{"name":"clock","config":{"auto_start":true,"execution":[{"name":"Tick"}]},"dirty":false}`},
	{"GET /services/clock", "", 200, `{"name":"clock","state":"stopped",…"links":[],…`},
	{"PATCH /services/clock", `{"auto_start":null}`, 200, `{"name":"clock","config":{"execution":[{"name":"Tick"}]},"dirty":false}`},
	{"POST /configurations/Tick/rename", `{"name":"In"}`, 409, `{"error":"name_taken",…`},
	{"POST /configurations/Tick/rename", `{"name":"Tock"}`, 200, `{"name":"Tock","config":{"type":"ticker","attr_value":{"interval_ms":500}}}`},
	{"GET /configurations/Tock", "", 200, `{"name":"Tock","config":{…},"type":"ticker","used_by":["clock"]}`},
	{"GET /configurations", "", 200, `{"configurations":[{"name":"Big","type":"filter"},{"name":"In","type":"relay"},{"name":"Tock","type":"ticker"}]}`},
	{"DELETE /configurations/Tock", "", 409, `{"error":"configuration_in_use",…clock"}`},
	{"POST /services/clock/start", "", 200, `{"name":"clock","state":"running"}`},
	{"PUT /services/clock/instances/Tock/state", `{"count":7}`, 200, `{"service":"clock","instances":["Tock"]}`},
	{"DELETE /services/clock", "", 200, `{"name":"clock","deleted":true}`},
	{"DELETE /services/clock", "", 404, `{"error":"not_found",…`},
	{"DELETE /configurations/Tock", "", 200, `{"name":"Tock","deleted":true}`},

	{"POST /system/restart", "", 202, `{"status":"restarting"}`},
	{"POST /system/shutdown", "", 202, `{"status":"shutting_down"}`},
}

func TestEveryRouteAnswersAsOpenAPISays(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	described := readOpenAPI(a)
	for _, stop := range tour {
		response := a.do(stop.request, stop.body)
		if response.Status != stop.status || !resembles(strings.TrimSpace(response.Body), stop.answer) {
			t.Errorf("%s gave %d %s\nwant %d %s", stop.request, response.Status, response.Body, stop.status, stop.answer)
		}
		described.check(t, stop.request, stop.body, response)
		if stop.request == "POST /system/restart" {
			a.WaitForLog("runtime restarted")
		}
	}
	wantEqual(t, a.Wait(), 0)
	wantEqual(t, a.onDisk(), smallProject)
	tourReplay(t, described.check)
	tourAlarms(t, described.check)
	wantEqual(t, len(described.succeeded), len(manage.Operations)+1)
	described.wantAllVisited(t)
}

func TestWhatIsNoRoute(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	a.do("GET /services/main/nope", "").WantError(t, fault.NotFound)
	a.do("GET /services/%ff%0a", "").WantError(t, fault.NotFound, `"\xff\n"`)
	a.do("PUT /services/a.b", "{}").WantError(t, fault.BadRequest, "1 to 63 letters")
	a.do("POST /services/main/stop?dry_run=true", "").WantError(t, fault.BadRequest, `no parameter "dry_run"`)
	a.do("POST /services/main/stop?a=%zz", "").WantError(t, fault.BadRequest, "the query")
	rig.WantText(t, a.ok("GET /services/main?_=1", "").Body, `"state":"running"`)
	wrong := a.do("GET /services/main/stop", "")
	wrong.WantError(t, fault.MethodNotAllowed)
	wantEqual(t, wrong.Header.Get("Allow"), "POST")
	wantEqual(t, a.ok("HEAD /services/main/", "").Body, "")
	a.do("PUT /services/x", "{}"+strings.Repeat(" ", 1<<20)).WantError(t, fault.PayloadTooLarge)
	a.do("PUT /services/x", strings.Repeat("[", 1<<20)).WantError(t, fault.BadRequest, "depth")
	a.do("PUT /services/x", "").WantError(t, fault.BadRequest, "empty")
}

func TestBodyTypes(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	const form = "application/x-www-form-urlencoded"
	for _, given := range []string{"", form, "Application/JSON; charset=utf-8"} {
		a.do("POST "+input, "1", "Content-Type", given).Want(t, http.StatusAccepted)
	}
	a.ok("PATCH /services/main", "{}", "Content-Type", "application/merge-patch+json")
	a.do("POST "+input, "1", "Origin", a.URL).Want(t, http.StatusAccepted)
	for _, headers := range [][]string{{"Content-Type", "text/plain"}, {"Content-Type", form, "Origin", a.URL}, {"Content-Type", "", "Origin", a.URL}} {
		a.do("POST "+input, "1", headers...).WantError(t, fault.UnsupportedMediaType, "Content-Type: application/json or application/x-ndjson")
	}
	a.do("PATCH /services/main", "[]", "Content-Type", "application/json-patch+json").WantError(t, fault.UnsupportedMediaType, "merge-patch")
}

func TestATokenWithPatternsLearnsNoOtherNames(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef"
	tokens := filepath.Join(t.TempDir(), "tokens")
	must(t, os.WriteFile(tokens, fmt.Appendf(nil, "%s read main/In/* gone/*/*\n", token), 0o600))
	a, header := start(t, nil, "--token-file", tokens), []string{"Authorization", "Bearer " + token}
	feed := rawws.Dial(t, a.URL, header...)
	feed.SendText(rawws.SubscribeCommand("a", "gone/x"))
	answers := feed.Next().Text
	for _, path := range []string{"/services", "/services/main", "/services/gone", "/metrics"} {
		answers += a.do("GET "+path, "", header...).Body
	}
	rig.WantText(t, answers, "not_found", `"name":"In"`, `service="main"`)
	if strings.Contains(answers, "spare") || strings.Contains(answers, "Big") {
		t.Error(answers)
	}
}

func resembles(got, pattern string) bool {
	parts := strings.Split(strings.ReplaceAll(pattern, `"D"`, `"__default_terminal_value"`), "…")
	for i := range parts {
		parts[i] = regexp.QuoteMeta(parts[i])
	}
	return regexp.MustCompile(`(?s)^` + strings.Join(parts, ".*") + `$`).MatchString(got)
}
