package modules_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestRoutesAndMetrics(t *testing.T) {
	t.Parallel()
	h, _ := startLab(t, chain("main", "entry relay"))
	rig.WantText(t, h.Get("/lab/services"), `"name":"main"`)
	rig.Do(t, http.MethodGet, h.URL+"/lab/panic", "").WantError(t, fault.Internal, "lab")
	h.WaitForLog("a handler's mistake")
	if half, err := rig.Try(http.MethodGet, h.URL+"/lab/half", ""); err == nil {
		t.Errorf("half an answer passed for a whole one: %+v", half)
	}
	rig.WantText(t, h.Get("/lab/tap?main/absent"), "absent")

	metrics := h.Get("/metrics")
	rig.WantText(t, metrics, "# TYPE sighost_lab_requests_total counter\nsighost_lab_requests_total 2\n",
		"# TYPE sighost_lab_answer gauge\nsighost_lab_answer 42\n", `sighost_module_up{module="lab"} 1`)
	if strings.Contains(metrics, "sighost_lab_unknown") {
		t.Error("a figure that is not a number is shown")
	}
	h.Freeze("lab")
	rig.WantText(t, h.Get("/metrics"), "sighost_taps")
	h.Kill("lab")
	h.WaitForRecovery("lab")
}

func TestUpgradeRouteWithAnOrdinaryHandler(t *testing.T) {
	t.Parallel()
	h, _ := startLab(t, nil)
	dial := func(early []byte) *rawws.Client { return rawws.Upgrade(t, h.URL+"/lab/echo", early) }
	wantEcho := func(c *rawws.Client, text string) {
		t.Helper()
		if got := string(c.Frame().Payload); got != text {
			t.Fatalf("got %q, want %q", got, text)
		}
	}
	c := dial(rawws.Masked(rawws.Text, "with the request"))
	wantEcho(c, "with the request")

	h.Kill("http_server")
	c.SendText("without the server")
	wantEcho(c, "without the server")
	h.WaitForRecovery("http_server")

	doomed := dial(rawws.Masked(rawws.Text, "panic"))
	if frame, err := doomed.TryFrame(); err == nil || strings.Contains(err.Error(), "timeout") {
		t.Errorf("after its handler's panic the socket gave %+v, %v", frame, err)
	}

	h.Restart("lab")
	rig.WantText(t, h.Log(), "echo ended: cancelled=true")
	wantEcho(dial(rawws.Masked(rawws.Text, "again")), "again")
}

func TestHelpersWorkBehindTokens(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef0123"
	tokens := moduletest.WriteProject(t, "", map[string]string{"tokens": token + " admin\n"}) + "/tokens"
	h := moduletest.Start(t, moduletest.Options{Files: chain("main", "entry relay", "log logger"), Token: token, Args: []string{"--token-file", tokens}})
	in := h.Watch("main/log")
	h.Inject("main/entry", ints(1, 2)...)
	in.Expect(ints(1, 2)...)
	h.Kill("mgmt_http")
	h.Kill("mgmt_http")
	if h.WaitForRecovery("mgmt_http"); h.Metric("sighost_module_restarts_total") != 2 {
		t.Errorf("got %+v", h.Module("mgmt_http"))
	}
}
