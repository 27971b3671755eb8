package feed_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestASubscriptionSurvivesARestartOfItsService(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.watch("main/a")
	h.send("a", "1")
	h.post("/services/main/restart")
	h.send("a", "2")
	h.post("/services/main/stop")
	h.post("/services/main/start")
	h.send("a", "3")
	if m := expectValues(t, c, "1", "2", "3"); m.Seq != 2 {
		t.Errorf("got %s", m.Text)
	}
}

func TestARuntimeRestartClosesConnectionsAndReleasesTaps(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.watch("main/a")
	h.post("/system/restart")
	c.ExpectClose(1001)
	h.WaitForLog("runtime restarted")
	h.waitForMetric("sighost_taps", 0)
	again := h.watch("main/a")
	h.send("a", "1")
	expectValues(t, again, "1")
}

func TestAStopFlushesBeforeItCloses(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.watch("main/a")
	h.send("a", numbers(0, 3000)...)
	h.Signal(syscall.SIGTERM)
	expectValues(t, c, numbers(0, 3000)...)
	c.ExpectClose(1001)
	if status := h.Wait(); status != 0 {
		t.Errorf("the host exited with %d", status)
	}
}

func TestServicesAndRESTGoOnWhileTheFeedIsDown(t *testing.T) {
	t.Parallel()
	// A script that is taken away holds the feed down for as long as the test needs. The host would keep a binary.
	dir := t.TempDir()
	script := filepath.Join(dir, "feed.sh")
	if err := os.WriteFile(script, []byte("#!/bin/sh\nexec '"+rig.Binary("sig-signal-feed")+"'\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	link := filepath.Join(dir, "sig-signal-feed")
	install := func() {
		if err := os.Symlink(script, link); err != nil {
			t.Fatal(err)
		}
	}
	install()
	h := host{moduletest.Start(t, moduletest.Options{Files: project, Args: []string{"--modules", "http_server,mgmt_http," + link}}), t}
	h.post("/services/steady/start")
	c := h.watch("steady/slow")
	before := c.Next()
	if err := os.Remove(link); err != nil {
		t.Fatal(err)
	}
	h.Kill("signal_feed")
	c.ExpectDrop()

	h.waitForMetric("sighost_taps", 0)
	refused := rawws.Upgrade(t, h.URL+"/feed", nil)
	rig.Response{Status: refused.Status, Body: refused.Body}.WantError(t, fault.Unavailable)
	rig.WantText(t, rig.Do(t, http.MethodGet, h.URL+"/services/steady", "").Want(t, http.StatusOK).Body, `"state":"running"`)
	emitted := h.emitted("steady")
	moduletest.Eventually(t, "the service to go on", func() bool { return h.emitted("steady") > emitted })

	install()
	h.WaitForRecovery("signal_feed")
	if after, _ := strconv.ParseInt(string(h.watch("steady/slow").Next().Value), 10, 64); after < emitted {
		t.Errorf("the service started again: %d came after %s", after, before.Value)
	}
}

func TestOpenConnectionsLoseNothingWhenOtherModulesCrash(t *testing.T) {
	t.Parallel()
	h := start(t)
	c := h.watch("steady/slow")
	h.post("/services/steady/start")
	var got tally
	for _, module := range []string{"http_server", "mgmt_http"} {
		got.readUntil(t, c, got.total()+10)
		h.Kill(module)
		h.WaitForRecovery(module)
		got.readUntil(t, c, h.emitted("steady")+10)
	}
	if got.dropped != 0 {
		t.Errorf("got %+v", got)
	}
	h.watch("main/a")
}
