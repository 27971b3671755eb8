package alarms_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/journal"
)

func TestMain(m *testing.M) { rig.Main(m) }

const coldService = `capsules:
  in: {type: relay}
  warm: {type: alarm, from: in, key: input.id, raise: input.temp > 0, severity: critical, message: "${input.key} is at ${input.value.temp} °C"}
`

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func project(t testing.TB, services map[string]string) string {
	files := map[string]string{}
	for name, text := range services {
		files["services/"+name+".yaml"] = text
	}
	return moduletest.WriteProject(t, "", files)
}

// startIn runs the folder itself, so that the next host finds its state.
func startIn(t testing.TB, dir string, args ...string) *moduletest.Host {
	t.Helper()
	return moduletest.Start(t, moduletest.Options{Args: append([]string{"-p", dir}, args...)})
}

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func reading(id string, temp int) value.Value {
	return value.MapOf(value.Pair("id", value.String(id)), value.Pair("temp", value.Int(int64(temp))))
}

func list(t testing.TB, h *moduletest.Host) manage.Alarms {
	t.Helper()
	page, err := h.Manage().Alarms(t.Context(), manage.AlarmQuery{})
	must(t, err)
	return page
}

// wantList compares each entry as "ID INSTANCE KEY STATE", followed by its marks.
func wantList(t testing.TB, h *moduletest.Host, want ...string) {
	t.Helper()
	var got []string
	for _, a := range list(t, h).Alarms {
		key, _ := a.Key.AsString()
		line := fmt.Sprintf("%d %s %s %s", a.ID, a.Instance, key, a.State)
		for i, marked := range []bool{a.Shelved, a.Stale, a.Forgotten, a.Uncertain} {
			if marked {
				line += []string{" shelved", " stale", " forgotten", " uncertain"}[i]
			}
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the list is %q, want %q", got, want)
	}
}

func events(t testing.TB, h *moduletest.Host, query string) (all []journal.Event) {
	t.Helper()
	for line := range strings.Lines(h.Get("/alarms/journal?" + query)) {
		var e journal.Event
		must(t, json.Unmarshal([]byte(line), &e))
		all = append(all, e)
	}
	return all
}

// trySigctl returns both outputs, and the exit status.
func trySigctl(t testing.TB, h *moduletest.Host, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	command := exec.CommandContext(t.Context(), rig.Binary("sigctl"), append([]string{"-a", h.URL}, args...)...)
	var complaints bytes.Buffer
	command.Stderr = &complaints
	out, _ := command.Output() // The status tells.
	return string(out), complaints.String(), command.ProcessState.ExitCode()
}

func sigctl(t testing.TB, h *moduletest.Host, args ...string) string {
	t.Helper()
	stdout, stderr, status := trySigctl(t, h, args...)
	if status != 0 {
		t.Fatalf("sigctl %q ended with %d: %s", args, status, stderr)
	}
	return stdout
}

// notice is what a webhook gets.
type notice struct {
	Subject, Text   string
	Raised, Cleared []manage.Alarm
}

// webhook keeps what it is sent, by path. It drops a repeat, as a receiver that heeds Idempotency-Key does.
type webhook struct {
	*httptest.Server
	mu      sync.Mutex
	keys    map[string]bool
	notices map[string][]notice
}

func newWebhook(t testing.TB) *webhook {
	w := &webhook{keys: map[string]bool{}, notices: map[string][]notice{}}
	w.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The sender was killed.
		}
		var n notice
		if err := json.Unmarshal(body, &n); err != nil {
			t.Errorf("the webhook got %q: %v", body, err)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if key := r.Header.Get("Idempotency-Key"); key == "" || !w.keys[key] {
			w.keys[key] = true
			w.notices[r.URL.Path] = append(w.notices[r.URL.Path], n)
		}
	}))
	t.Cleanup(w.Close)
	return w
}

func (w *webhook) got(path string) []notice {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.notices[path])
}

// told returns the ids of the rises that were told, sorted.
func (w *webhook) told(path string) (ids []int64) {
	for _, n := range w.got(path) {
		for _, a := range n.Raised {
			ids = append(ids, a.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// tokenFile returns the flag for a file with these lines of sigctl token, and their tokens.
func tokenFile(t testing.TB, grants ...[]string) (flags, tokens []string) {
	t.Helper()
	var lines string
	for _, grant := range grants {
		line, err := exec.Command(rig.Binary("sigctl"), append([]string{"token"}, grant...)...).Output()
		must(t, err)
		lines, tokens = lines+string(line), append(tokens, strings.Fields(string(line))[0])
	}
	return []string{"--token-file", writeFile(t, filepath.Join(t.TempDir(), "tokens"), lines)}, tokens
}

// withAndWithoutHistory runs a test against both keepers of the journal.
func withAndWithoutHistory(t *testing.T, test func(t *testing.T, flags ...string)) {
	t.Parallel()
	rig.Together(t, map[string]func(*testing.T){
		"the host":    func(t *testing.T) { test(t) },
		"the history": func(t *testing.T) { test(t, "--module", "history") },
	})
}
