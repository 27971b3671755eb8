package security_test

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

// The callers, from the fewest rights to the most.
var callers = []string{"", wrongToken, limitedToken, readToken, adminToken}

const (
	relay   = `{"type":"relay"}`
	service = `{"execution":[{"name":"open"}]}`
)

// routes holds each route with the least token that it serves, and its status then. The edits follow
// from one another, so one that a lesser caller had carried out would fail for the admin.
var routes = []struct {
	request, body, least string
	status               int
}{
	{"GET /healthz", "", "", 200},
	{"GET /readyz", "", "", 200},
	{"GET /", "", "", 302},
	{"GET /ui/", "", "", 200},
	{"GET /ui/session", "", limitedToken, 200},
	{"GET /system", "", limitedToken, 200},
	{"GET /capsules", "", limitedToken, 200},
	{"GET /modules", "", limitedToken, 200},
	{"GET /metrics", "", limitedToken, 200},
	{"GET /openapi.json", "", limitedToken, 200},
	{"GET /services", "", limitedToken, 200},
	{"GET /services/main", "", limitedToken, 200},
	{"GET /alarms", "", limitedToken, 200},
	{"GET /alarms/keys", "", limitedToken, 200},
	{"GET /alarms/journal", "", limitedToken, 200},
	{"GET /alarms/report", "", limitedToken, 200},
	{"POST /alarms/acknowledge", `{"ids":[]}`, adminToken, 200},
	{"POST /alarms/shelves", `{"service":"main","for":"1h"}`, adminToken, 201},
	{"DELETE /alarms/shelves/1", "", adminToken, 200},
	{"GET /services/hidden", "", readToken, 200},
	{"GET /services/absent", "", readToken, 404},
	{"GET /signals/main/shut/__default_terminal_value?LongPollingIdx=State", "", readToken, 200},
	{"GET /signals/main/shut/__default_terminal_value?LongPollingIdx=Last", "", readToken, 302}, // Its tap is now open.
	{"GET /signals/absent/open/x?LongPollingIdx=State", "", readToken, 404},
	{"GET " + signals + "State", "", limitedToken, 200},
	{"GET /services/main/instances/open", "", adminToken, 200},
	{"GET /services/main/instances/open/state", "", adminToken, 200},
	{"PUT /services/main/instances/open/state", "1", adminToken, 422}, // A relay has none.
	{"DELETE /services/main/instances/open/state", "", adminToken, 200},
	{"DELETE /services/main/state", "", adminToken, 200},
	{"POST /expressions/try", `{"expression":"1"}`, adminToken, 200},
	{"POST /services/main/check", `{}`, adminToken, 200},
	{"POST /services/main/load", "", adminToken, 200},
	{"GET /services/main/converted", "", adminToken, 200},
	{"POST /services/main/replays", `{}`, adminToken, 404}, // This host keeps no history.
	{"GET /replays/none", "", adminToken, 404},
	{"DELETE /replays/none", "", adminToken, 404},
	{"POST /services/main/apply", "", adminToken, 200},
	{"GET /services/main/config", "", adminToken, 200},
	{"HEAD /services/main/config", "", adminToken, 200},
	{"GET /configurations", "", adminToken, 200},
	{"GET /configurations/open", "", adminToken, 200},
	{"POST /services/main/instances/open/inputs/__default_terminal_value", "1", adminToken, 202},
	{"POST /services/main/stop", "", adminToken, 200},
	{"POST /services/main/start", "", adminToken, 200},
	{"POST /services/main/restart", "", adminToken, 200},
	{"PUT /services/new", service, adminToken, 201},
	{"PATCH /services/new", "{}", adminToken, 200},
	{"DELETE /services/new", "", adminToken, 200},
	{"PUT /configurations/new", relay, adminToken, 201},
	{"PATCH /configurations/new", "{}", adminToken, 200},
	{"POST /configurations/new/rename", `{"name":"newer"}`, adminToken, 200},
	{"DELETE /configurations/newer", "", adminToken, 200},
	{"POST /system/apply", "", adminToken, 200},
	{"POST /modules/long_poll/stop", "", adminToken, 200},
	{"POST /modules/long_poll/start", "", adminToken, 200},
	{"POST /modules/long_poll/restart", "", adminToken, 200},
	{"POST /system/restart", "", adminToken, 202},
	{"POST /system/shutdown", "", adminToken, 202},
}

func TestTableHasEveryOperation(t *testing.T) {
	for _, op := range manage.Operations {
		pattern := regexp.MustCompile("^" + op.Method + " " + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(op.Path, `\w+`) + "$")
		found := false
		for _, route := range routes {
			found = found || pattern.MatchString(route.request)
		}
		if !found {
			t.Errorf("%s %s is not in the table", op.Method, op.Path)
		}
	}
}

func TestEveryRouteAgainstEveryCaller(t *testing.T) {
	t.Parallel()
	h := start(t, "--token-file", tokenFile(t, allTokens))
	for _, route := range routes {
		method, path, _ := strings.Cut(route.request, " ")
		for rank, token := range callers {
			want, code := route.status, fault.Forbidden
			if token == "" || token == wrongToken {
				code = fault.Unauthorized
			}
			refused := rank < slices.Index(callers, route.least)
			if refused {
				want = code.Status()
			}
			got := rig.Do(t, method, h.URL+path, route.body, bearer(token)...)
			if got.Status != want || strings.Contains(got.Body, secret) {
				t.Fatalf("%s with %q: got %d %.300s, want %d", route.request, token, got.Status, got.Body, want)
			}
			if refused && method != "HEAD" {
				got.WantError(t, code)
			}
			if token == limitedToken && !refused && strings.Contains(got.Body, `"hidden"`) {
				t.Errorf("%s shows a service outside the token's patterns: %.2000s", route.request, got.Body)
			}
		}
		if path == "/system/restart" {
			h.WaitForLog("runtime restarted")
		}
	}
	if status := h.Wait(); status != 0 {
		t.Errorf("the host exited with %d", status)
	}
}

func TestWithTokens(t *testing.T) {
	t.Parallel()
	// As Notepad saves it.
	h := start(t, "--token-file", tokenFile(t, "\ufeff"+strings.ReplaceAll(allTokens, "\n", "\r\n")),
		"--module", moduletest.Build(t, "testdata/refuser"))
	t.Run("feed", func(t *testing.T) { testFeed(t, h) })
	t.Run("forged identity", func(t *testing.T) { testForgedIdentity(t, h) })
	t.Run("odd paths", func(t *testing.T) { testOddPaths(t, h) })
	t.Run("request after a refused upgrade", func(t *testing.T) { testRefusedUpgrade(t, h) })
	t.Run("any host name", func(t *testing.T) {
		rig.Do(t, "GET", h.URL+"/configurations", "", bearer(adminToken, "Host", "plant.example", "Via", "1.1 proxy")...).Want(t, 200)
	})
}

func testFeed(t *testing.T, h *moduletest.Host) {
	for _, token := range callers {
		for _, headers := range [][]string{bearer(token), asBrowser(token)} {
			c := rawws.Upgrade(t, h.URL+"/feed", nil, headers...)
			if token == "" || token == wrongToken {
				answerOf(c).WantError(t, fault.Unauthorized)
				continue
			}
			answerOf(c).Want(t, 101)
			if got := c.Header.Get("Sec-WebSocket-Protocol"); (got == "sig.v1") != (headers[0] != "Authorization") {
				t.Errorf("%s gets the subprotocol %q", headers[0], got)
			}
			c.Subscribe("a", "main/open")
			for _, path := range []string{"main/shut", "hidden/shut", "absent/shut"} {
				c.SendText(rawws.SubscribeCommand(strings.ReplaceAll(path, "/", "_"), path))
				if got := c.Next(); (got.Error == "forbidden") != (token == limitedToken) {
					t.Errorf("%s gets for %s: %s", token, path, got.Text)
				}
			}
			c.Close()
		}
	}
}

func testForgedIdentity(t *testing.T, h *moduletest.Host) {
	forged := []string{"Sig-Caller", "admin;;", "Sig-Route", "7"}
	rig.Do(t, "GET", h.URL+"/services/hidden", "", forged...).WantError(t, fault.Unauthorized)
	for _, path := range []string{"/services/hidden", "/services/main/config", "/signals/main/shut?LongPollingIdx=State"} {
		rig.Do(t, "GET", h.URL+path, "", bearer(limitedToken, forged...)...).WantError(t, fault.Forbidden)
		rig.Do(t, "GET", h.URL+path, "", bearer(limitedToken, "Connection", "Sig-Caller")...).WantError(t, fault.Forbidden)
	}
	c := rawws.Dial(t, h.URL, bearer(limitedToken, forged...)...)
	c.SendText(rawws.SubscribeCommand("a", "main/shut"))
	if got := c.Next(); got.Error != "forbidden" {
		t.Errorf("got %s", got.Text)
	}
}

func testOddPaths(t *testing.T, h *moduletest.Host) {
	for path, code := range map[string]fault.Code{
		"/ui/../configurations":                          fault.BadRequest,
		"/ui/%2e%2e/configurations":                      fault.BadRequest,
		"/ui/..%2Fconfigurations":                        fault.BadRequest,
		"/healthz/../configurations":                     fault.BadRequest,
		"//configurations":                               fault.BadRequest,
		"/services/main%2Fconfig":                        fault.BadRequest,
		"/services/main/./config":                        fault.BadRequest,
		"/services/main//config":                         fault.BadRequest,
		"/services/main%5Cconfig":                        fault.BadRequest,
		"/signals/main/open/../shut?LongPollingIdx=Last": fault.BadRequest,
		"/services/main/%63onfig":                        fault.Forbidden,
		"/services/main/config/":                         fault.Forbidden,
		"/services/main%252Fconfig":                      fault.Forbidden,
		"/services/%68idden":                             fault.Forbidden,
		"/services/main/CONFIG":                          fault.NotFound,
		"/services/main/config;x":                        fault.NotFound,
	} {
		t.Run(path, func(t *testing.T) { rig.Do(t, "GET", h.URL+path, "", bearer(limitedToken)...).WantError(t, code) })
	}
	rig.Do(t, "GET", h.URL+"/system?token="+adminToken, "").WantError(t, fault.Unauthorized)
}

func testRefusedUpgrade(t *testing.T, h *moduletest.Host) {
	second := "GET /refuse HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n" +
		"Sec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\r\nSig-Caller: admin;;\r\nSig-Route: 0\r\n\r\n"
	for code, headers := range map[fault.Code][]string{
		fault.Unauthorized:    nil,
		fault.ForbiddenOrigin: bearer(readToken, "Origin", "https://other.example"),
		fault.BadRequest:      bearer(readToken, "Sec-WebSocket-Key", "MDEy"),
		fault.NotRunning:      bearer(readToken, asBrowser(readToken)...), // By the module, which has the socket by then.
	} {
		c := rawws.Upgrade(t, h.URL+"/refuse", []byte(second), headers...)
		if answerOf(c).WantError(t, code); strings.Contains(c.Body, secret) {
			t.Errorf("a token reached the module: %s", c.Body)
		}
		if rest, err := io.ReadAll(c.Reader); len(rest) > 0 || err != nil {
			t.Errorf("after %s came %q, %v", code, rest, err)
		}
	}
}
