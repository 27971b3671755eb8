package longpoll_test

import (
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

// wantNewRun waits for a run after the one that ended before next, and checks that its indices are new.
func (p topic) wantNewRun(next int64) {
	p.t.Helper()
	var s state
	moduletest.Eventually(p.t, "a new run", func() bool {
		if got, err := rig.Try("GET", p.url("State"), ""); err == nil && got.Status == 200 {
			s = rig.Decode[state](p.t, got)
		}
		return s.Epoch != 0 && s.First == nil
	})
	if s.Epoch < next {
		p.t.Fatalf("the new run starts at %d, but the old one used indices up to %d", s.Epoch, next-1)
	}
	p.wantRedirect(next-1, s.Epoch)
	wantHeaders(p.t, p.get(next-1), epochHeader, s.Epoch)
}

func TestIndicesAreNotReusedAfterARestart(t *testing.T) {
	t.Parallel()
	h := start(t)
	for name, restart := range map[string]func(){
		"crash of the module":    func() { h.Kill("long_poll") },
		"restart of the module":  func() { h.Restart("long_poll") },
		"restart of the runtime": func() { h.Signal(syscall.SIGHUP) },
	} {
		t.Log(name)
		p, epoch := h.open(t, "a")
		p.publish(2000)
		held := p.hold(newClient(t, false), epoch+2000, 1)
		h.awaitMetric(t, "long_poll_held", 1)
		restart()
		cut := <-held
		cut.WantError(t, fault.Unavailable)
		wantHeaders(t, cut, indexHeader, epoch+1999, "x-opencmw-topic", p.path(), "Cache-Control", "no-store")
		p.wantNewRun(epoch + 2000)
	}
}

func TestIdleTopicIsReleased(t *testing.T) {
	t.Parallel()
	h := start(t, "idle_timeout=2s")
	waitedOn, waitedEpoch := h.open(t, "a")
	held := waitedOn.hold(newClient(t, false), waitedEpoch, 1)
	idle, idleEpoch := h.open(t, "b")
	idle.publish(2000)

	h.awaitMetric(t, "long_poll_topics", 1)
	h.awaitMetric(t, "taps", 1)
	idle.wantNewRun(idleEpoch + 2000)

	waitedOn.inject("7")
	wantValue(t, <-held, 7)
	h.awaitMetric(t, "taps", 0)
}

func TestADeletedTerminalEndsItsTopic(t *testing.T) {
	t.Parallel()
	h := start(t)
	p, epoch := h.open(t, "a")
	p.publish(3)
	held := p.hold(newClient(t, false), epoch+3, 1)
	h.awaitMetric(t, "long_poll_held", 1)

	rig.Do(t, "DELETE", h.URL+"/services/main", "").Want(t, 200)
	(<-held).WantError(t, fault.NotFound)
	p.get(epoch).WantError(t, fault.NotFound)
	for _, metric := range []string{"long_poll_topics", "long_poll_buffer_bytes", "taps"} {
		h.awaitMetric(t, metric, 0)
	}

	rig.Do(t, "PUT", h.URL+"/services/main", `{"execution":[{"name":"a"}]}`).Want(t, 201)
	p.wantNewRun(epoch + 3)
}
