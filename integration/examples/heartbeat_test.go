package examples_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestTheHeartbeatStopsWhileTheHostIsNotReady(t *testing.T) {
	t.Parallel()
	var beats atomic.Int64
	watcher := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { beats.Add(1) }))
	t.Cleanup(watcher.Close)
	h := moduletest.Start(t, moduletest.Options{
		Files: map[string]string{"services/work.yaml": "capsules:\n  in: {type: relay}"}, Modules: []string{"http_client"},
	})
	recipe := strings.NewReplacer(
		"http://127.0.0.1:8080", h.URL, "https://watcher.example.com", watcher.URL, "every: 1m", "every: 20ms",
	).Replace(filesOf(t, "docs/recipes.md")["services/heartbeat.yaml"])
	if err := os.WriteFile(filepath.Join(h.Project, "services", "heartbeat.yaml"), []byte(recipe), 0o600); err != nil {
		t.Fatal(err)
	}
	rig.Do(t, "POST", h.URL+"/system/apply", "").Want(t, http.StatusOK)
	awaitBeats := func() {
		before := beats.Load()
		moduletest.Eventually(t, "heartbeats", func() bool { return beats.Load() > before+2 })
	}
	awaitRefusals := func() {
		failed := func() float64 { return h.Metric(`sighost_instance_failed_total{instance="ready",service="heartbeat"}`) }
		before := failed()
		moduletest.Eventually(t, "polls that fail", func() bool { return failed() > before+5 })
	}
	awaitBeats()

	rig.Do(t, "POST", h.URL+"/services/work/stop", "").Want(t, http.StatusOK)
	awaitRefusals()
	moduletest.Eventually(t, "the last heartbeat to be sent", func() bool {
		return h.Metric(`sighost_instance_backlog{instance="beat",service="heartbeat"}`) == 0
	})
	before := beats.Load()
	awaitRefusals()
	if more := beats.Load() - before; more > 0 {
		t.Errorf("%d heartbeats came while the host was not ready", more)
	}

	rig.Do(t, "POST", h.URL+"/services/work/start", "").Want(t, http.StatusOK)
	awaitBeats()
}
