package outside_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

// oddKey would end a string, a tag, a line or a segment, if it were not escaped.
const oddKey = "a \"b\",c=d\n/../e&f?"

func reading(key string, temp int64) value.Value {
	return value.MapOf(value.Pair("key", value.String(key)), value.Pair("temp", value.Int(temp)))
}

func secrets(t *testing.T, lines ...string) []string {
	return []string{"--set", "http_client.secrets=@" + write(t, "secrets", strings.Join(lines, "\r\n"))}
}

func TestAnAlarmReachesAFailingWebhookOnceAndInOrder(t *testing.T) {
	t.Parallel()
	hook := newServer(t)
	h := start(t, "http_client", fromManual(t, "${secrets.chat}"), secrets(t, "# ours", "chat "+hook.URL+"/hooks/T0PSECRET")...)
	h.Inject("main/reading", reading(oddKey, 0), reading("second", 0))
	wantText := func(c *call, key string) *call {
		t.Helper()
		var message struct{ Text string }
		must(t, json.Unmarshal([]byte(c.body), &message))
		if message.Text != key+" is too warm" || c.URL.Path != "/hooks/T0PSECRET" || c.Header.Get("Content-Type") != "application/json" {
			t.Fatalf("got %s at %s, want the key %q", c.body, c.URL, key)
		}
		return c
	}

	wantText(hook.next(), oddKey).answer(500, "no handler for /hooks/T0PSECRET")
	limited := wantText(hook.next(), oddKey)
	limited.answer(429, "", "Retry-After", "1")
	accepted := wantText(hook.next(), oddKey)
	if waited := accepted.arrived.Sub(limited.arrived); waited < time.Second {
		t.Errorf("the retry came after %v", waited)
	}
	accepted.answer(200, "")
	second := wantText(hook.next(), "second")
	if key := accepted.key(); key == "" || key != limited.key() || key == second.key() {
		t.Errorf("the keys are %q, %q in the repeat, and %q for the next signal", limited.key(), key, second.key())
	}
	second.answer(422, "no handler for /hooks/T0PSECRET")

	h.Inject("main/reading", reading("third", 0))
	wantText(hook.next(), "third").answer(204, "")
	awaitFailure(t, h, "notify", "answered 422 Unprocessable Entity: no handler for [secret]")
	rig.WantText(t, h.Log(), "answered 500", "takes requests again")
	if shown := h.Log() + h.Get("/modules") + h.Get("/services/main/instances/notify"); strings.Contains(shown, "T0PSECRET") {
		t.Errorf("the secret shows in:\n%s", shown)
	}
}

func TestASlowWebhooksBacklogFallsOneByOneAndACrashRepeatsOnlyTheOpenRequest(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	h := start(t, "http_client", fmt.Sprintf("capsules:\n  out: {type: http_out, url: %q, timeout: 1h}\n", s.URL))
	h.Inject("main/out", ints(300)...)
	s.next().answer(404, "")
	open := s.next()
	awaitFailure(t, h, "out", "404 Not Found (the signal is kept")
	for sent := 1; sent <= 3; sent++ {
		open.answer(200, "")
		open = s.next()
		moduletest.Eventually(t, fmt.Sprint("the figures to show ", sent, " as sent"), func() bool {
			service, err := h.Manage().Service(t.Context(), "main")
			must(t, err)
			return int(*service.Instances[0].Backlog) == 300-sent && h.Metric("sighost_http_client_sent_total") == float64(sent)
		})
	}

	h.Kill("http_client")
	if again := s.next(); again.body != "3" || again.key() != open.key() {
		t.Errorf("after %s with the key %s came %s with %s", open.body, open.key(), again.body, again.key())
	}
}

func TestWhatASignalFillsInStaysText(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	h := start(t, "http_client", fmt.Sprintf(`capsules:
  out:
    type: http_out
    url: %s/devices/${input.key}/temp?name=${input.key}
    method: put
    headers: {X-Device: "${input.key}", Authorization: "Bearer ${secrets.token}"}
    body_format: form
    body: name=${input.key}&token=${secrets.token}
`, s.URL), secrets(t, "token "+s.URL+" s3cr3t")...)
	key := oddKey + "${secrets.token}"
	h.Inject("main/out", reading("..", 0), reading(key, 0))
	c := s.next()
	c.answer(200, "")

	segments := strings.Split(c.URL.EscapedPath(), "/")
	inPath, _ := url.PathUnescape(segments[2])
	inHeader, _ := url.PathUnescape(c.Header.Get("X-Device"))
	form, _ := url.ParseQuery(c.body)
	for place, got := range map[string]string{"path": inPath, "query": c.URL.Query().Get("name"), "header": inHeader, "form": form.Get("name")} {
		if got != key {
			t.Errorf("in the %s: %q", place, got)
		}
	}
	if c.Method != http.MethodPut || len(segments) != 4 || len(form) != 2 || form.Get("token") != "s3cr3t" || c.Header.Get("Authorization") != "Bearer s3cr3t" {
		t.Errorf("got %s %s %v %s", c.Method, c.URL, c.Header, c.body)
	}
	awaitFailure(t, h, "out", "url: ")
}

func TestABacklogOutlivesARestartAndFollowsACorrectedURL(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	service := "capsules:\n  out:\n    type: http_out\n    url: %s\n    batch: 100\n    body: |\n      {\n        \"n\": ${input}, \"at\": ${now()}\n      }\n"
	h := start(t, "http_client", fmt.Sprintf(service, "http://"+rig.FreeAddress(t)+"/"))
	h.Inject("main/out", ints(250)...)
	h.WaitForLog("it is tried again")
	moduletest.Eventually(t, "the module to say so", func() bool { return strings.Contains(h.Module("http_client").Status, "retrying: 1") })
	h.Stop()
	stopped := time.Now().UnixMilli()

	must(t, os.WriteFile(filepath.Join(h.Project, "services", "main.yaml"), fmt.Appendf(nil, service, s.URL), 0o600))
	start(t, "http_client", "", "-p", h.Project)
	for want, requests := 0, 0; want < 250; requests++ {
		c := s.next()
		c.answer(200, "")
		if requests == 3 || c.Header.Get("Content-Type") != "application/x-ndjson" {
			t.Fatalf("request %d is of type %s", requests, c.Header.Get("Content-Type"))
		}
		for line := range strings.Lines(c.body) {
			var got struct{ N, At int64 }
			must(t, json.Unmarshal([]byte(line), &got))
			if got.N != int64(want) || got.At > stopped {
				t.Fatalf("got %s, want %d with the time of its arrival", line, want)
			}
			want++
		}
	}
}

func TestAServerThatNeverAnswersHoldsNoSource(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	h := start(t, "http_client", fmt.Sprintf("capsules:\n  in: {type: relay}\n  out: {type: http_out, from: in, url: %q, timeout: 1h}\n", s.URL))
	large := value.String(strings.Repeat("x", 500_000))
	for range 16 {
		h.Inject("main/in", large)
	}
	s.next()
}

func TestPollingEmitsBodiesAndReportsAllElse(t *testing.T) {
	t.Parallel()
	s, elsewhere := newServer(t), newServer(t)
	service := regexp.MustCompile(`http://[^/]+`).ReplaceAllLiteralString(fromManual(t, "type: http_poll"), s.URL)
	h := start(t, "http_client", strings.Replace(service, "10s", "1ms\n    timeout: 1h", 1), secrets(t, "meter "+s.URL+" s3cr3t")...)
	out, errors := h.Watch("main/meter"), h.Watch("main/meter/error")

	first := s.next()
	if first.Header.Get("Authorization") != "Bearer s3cr3t" {
		t.Errorf("the headers are %v", first.Header)
	}
	first.answer(302, "", "Location", "/moved")
	s.next().answer(200, "\uFEFF"+`{"kwh":12.5,"pf":nan}`)
	out.Expect(parse(t, `{"kwh":12.5}`))

	for _, row := range []struct {
		status       int
		body, reason string
	}{
		{401, "s3cr3t is wrong", "401 Unauthorized: [secret] is wrong"},
		{200, "<html>", "JSON"},
		{200, strings.Repeat("1", value.MaxWireSize+1), "over the limit"},
		{307, "", "only within one origin"},
	} {
		s.next().answer(row.status, row.body, "Location", elsewhere.URL)
		report := errors.Next().Value.String()
		if !strings.Contains(report, row.reason) || strings.Contains(report, "s3cr3t") || len(elsewhere.calls) > 0 {
			t.Errorf("%d gave %.300s", row.status, report)
		}
	}
	readiness := func() string { return rig.Do(t, "GET", h.URL+"/readyz", "").Body }
	s.next().answer(200, "cut short", "Content-Length", "100")
	moduletest.Eventually(t, "the problem", func() bool { return strings.Contains(readiness(), "unexpected EOF") })
	s.next().answer(200, "1")
	moduletest.Eventually(t, "its end", func() bool { return strings.Contains(readiness(), `"ready":true`) })
}

func TestMistakesAreFoundAtLoad(t *testing.T) {
	t.Parallel()
	mistakes := map[string]string{
		`url: "http://${input.host}/"`:                             "cannot choose the scheme or the host",
		`url: "http://127.0.0.1${input.rest}"`:                     "cannot choose the scheme or the host",
		`url: "${secrets.hook}${input.rest}"`:                      "cannot choose the scheme or the host",
		`url: "file:///tmp/x"`:                                     "begins with http://",
		`url: "http://127.0.0.1:2/?t=${secrets.token}"`:            "may be sent only to http://127.0.0.1:1",
		`url: "https://127.0.0.1:1/", body: '"${secrets.token}"'`:  "may be sent only to",
		`url: "${secrets.hook}@127.0.0.2/"`:                        "may be sent only to",
		`url: "http://127.0.0.2", headers: {A: "${secrets.hook}"}`: "may be sent only to",
		`url: "${secrets.hok}"`:                                    "did you mean hook?",
		`url: "http://127.0.0.1", headers: {host: b}`:              "sets that header itself",
		`url: "http://127.0.0.1", body: "text=${input}"`:           "is not JSON",
		`url: "http://127.0.0.1", body_format: line_protocol`:      "is needed with",
	}
	service, want := "capsules:\n", map[string]string{}
	for properties, reason := range mistakes {
		name := fmt.Sprint("m", len(want))
		service += fmt.Sprintf("  %s: {type: http_out, %s}\n", name, properties)
		want["capsules."+name+"."] = reason
	}
	output := refused(t, "http_client", service, secrets(t, "token http://127.0.0.1:1 s3cr3t", "hook http://127.0.0.1:1")...)
	for field, reason := range want {
		_, after, _ := strings.Cut(output, field)
		line, _, _ := strings.Cut(after, "\n")
		rig.WantText(t, line, reason)
	}

	output = refused(t, "http_client", "capsules: {}\n", secrets(t, "", "token s3cr3t")...)
	if !strings.Contains(output, "line 2: the name must be followed by an origin") || strings.Contains(output, "s3cr3t") {
		t.Errorf("got %s", output)
	}
}

func TestABacklogOfStateFormat1IsSent(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	log, err := os.ReadFile(rig.Path("host", "internal", "engine", "testdata", "state-1", "services.log"))
	must(t, err)
	moduletest.Start(t, moduletest.Options{Modules: []string{"http_client"}, Files: map[string]string{
		"services/main.yaml":  fmt.Sprintf("capsules:\n  hook: {type: http_out, url: %q, batch: 3}\n", s.URL),
		".state/services.log": string(log),
	}})
	c := s.next()
	c.answer(200, "")
	if want := `{"id":"a","temp":2.5}` + "\n" + `{"id":7,"temp":-3}` + "\n" + `{"id":"a","temp":4}` + "\n"; c.body != want {
		t.Errorf("got %q", c.body)
	}
}
