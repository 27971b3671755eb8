package outside_test

import (
	"fmt"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func TestAWebhooksBacklogOutlivesARefusedStateAndEndsAtAReset(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	h := start(t, "http_client", fmt.Sprintf("capsules:\n  out: {type: http_out, url: %q, timeout: 1h}\n", s.URL))
	state := h.URL + "/services/main/instances/out/state"
	wantNext := func(body string) *call {
		t.Helper()
		c := s.next()
		if c.body != body {
			t.Fatalf("got %s, want %s", c.body, body)
		}
		return c
	}
	h.Inject("main/out", ints(4)...)
	open := wantNext("0")
	rig.Do(t, "PUT", state, "1").WantError(t, fault.InvalidConfig, "can only be reset")
	open.answer(200, "")
	wantNext("1")

	rig.Do(t, "DELETE", state, "").Want(t, 200)
	h.Inject("main/out", value.Int(7))
	wantNext("7").answer(200, "")
	moduletest.Eventually(t, "an empty backlog, and three signals discarded", func() bool {
		service, err := h.Manage().Service(t.Context(), "main")
		must(t, err)
		return *service.Instances[0].Backlog == 0 && service.Discarded == 3
	})
}
