package manage_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestRunawayCycles(t *testing.T) {
	t.Parallel()
	a := start(t, files{
		"configurations/Echo.cfg": `{"type":"relay"}`,
		"services/endless.cfg":    `{"auto_start":true,"execution":[{"name":"In","receivers":{"__default_terminal_value":[{"name":"In"}]}}]}`,
		"services/growing.cfg": `{"auto_start":true,"execution":[
			{"name":"In","receivers":{"__default_terminal_value":[{"name":"In"},{"name":"Echo"}]}},
			{"name":"Echo","receivers":{"__default_terminal_value":[{"name":"In"},{"name":"Echo"}]}}]}`,
	})
	seed := func(service, value string) {
		a.do("POST /services/"+service+"/instances/In/inputs/__default_terminal_value", value).Want(t, http.StatusAccepted)
	}
	seed("growing", `"`+strings.Repeat("x", 8<<10)+`"`)
	moduletest.Eventually(t, "the growing cycle to fail", func() bool {
		s := a.service("growing")
		return s.State == manage.Failed && s.Discarded > 0
	})
	rig.WantText(t, a.service("growing").Error, "the queue grew past its limit", "cycle")
	a.WaitForLog("service failed: service=growing")
	rig.WantText(t, a.ok("GET /metrics", "").Body, `sighost_service_failed{service="growing"} 1`)
	rig.WantText(t, a.ok("POST /services/growing/start", "").Body, `"running"`)

	seed("endless", "1")
	feed := a.watch("main/In")
	seed("main", "1")
	wantValues(t, feed, "1")
	wantEqual(t, a.service("endless").State, manage.Running)
	a.Stop()
	rig.WantText(t, a.Log(), "signals undelivered: service=endless discarded=1")
}
