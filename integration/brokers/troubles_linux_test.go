package brokers_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

const oneAlarm = `
readings: {type: mqtt_in, topic: t}
warm: {type: alarm, from: readings, key: input.id, raise: input.temp > -15}
hook: {type: http_out, from: warm, url: "${params.hook}"}`

func startOneAlarm(t *testing.T) (*broker, *webhook, *host) {
	b, hook := newBroker(t, "mqtt").start(), newWebhook(t)
	options := withHook(services("main", oneAlarm))
	options.Modules = []string{"mqtt", "http_client"}
	h := hook.hostFor(b, options)
	h.awaitHealth(0, "ready")
	return b, hook, h
}

// awaitHealth waits until sigctl status exits with that code and prints those texts, and /readyz agrees.
func (h *host) awaitHealth(code int, texts ...string) {
	h.t.Helper()
	moduletest.Eventually(h.t, fmt.Sprint("sigctl status to say ", texts), func() bool {
		output, err := exec.Command(rig.Binary("sigctl"), "-a", h.URL, "status").CombinedOutput()
		exit, failed := errors.AsType[*exec.ExitError](err)
		fits := (err == nil && code == 0) || (failed && exit.ExitCode() == code)
		for _, text := range texts {
			fits = fits && strings.Contains(string(output), text)
		}
		return fits && (rig.Do(h.t, "GET", h.URL+"/readyz", "").Status == http.StatusOK) == (code == 0)
	})
}

func (h *host) stateFile() string { return filepath.Join(h.Project, ".state", "services.log") }

// setDiskFull lets the host's files grow no more, or again.
func (h *host) setDiskFull(full bool) {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	if full {
		limit.Cur = 100
	}
	must(0, unix.Prlimit(h.PID(), unix.RLIMIT_FSIZE, &limit, nil))(h.t)
}

func TestAlarmsGoOnWhileTheDiskIsFull(t *testing.T) {
	t.Parallel()
	b, hook, h := startOneAlarm(t)
	change := func(temp int, state bool) {
		t.Helper()
		b.publish("t", fmt.Sprintf(`{"id":"fish","temp":%d}`, temp))
		hook.await("fish", state)
	}
	change(10, true)
	h.setDiskFull(true)
	change(-20, false)
	h.awaitHealth(1, "state cannot be kept", "file too large")
	change(10, true)
	h.setDiskFull(false)
	h.awaitHealth(0)
	h = h.crash()
	if health := must(h.Manage().Health(t.Context()))(t); len(health.Notes) > 0 {
		t.Errorf("the state was made up for, but %v", health.Notes)
	}

	// This time it is not, so the start finds the alarm raised, and has to say so.
	h.awaitHealth(0)
	h.setDiskFull(true)
	change(-20, false)
	h.Stop()
	h = h.again()
	h.WaitForLog("the kept state is stale")
	h.awaitHealth(0, "stale")
	hook.await("fish", true)
	rig.WantText(t, h.Get("/system"), "stale")
}

func TestAStateFileThatIsCutShortIsReportedAndAlarmsGoOn(t *testing.T) {
	t.Parallel()
	b, hook, h := startOneAlarm(t)
	for i := range 20 {
		b.publish("t", fmt.Sprintf(`{"id":"f%d","temp":10}`, i))
		hook.await(fmt.Sprint("f", i), true)
	}
	h.Stop()
	must(0, os.Truncate(h.stateFile(), must(os.Stat(h.stateFile()))(t).Size()/10))(t)

	h = h.again()
	h.awaitHealth(0, "cut short", ".damaged-")
	b.publish("t", `{"id":"fish","temp":10}`)
	hook.await("fish", true)
}

func TestAWebhookThatIsAwayPastItsBoundLosesOnlyTheOldestAndSaysSo(t *testing.T) {
	t.Parallel()
	b, hook, h := startOneAlarm(t)
	hook.down.Store(true)
	lost, freezers := h.Watch("main/hook/error"), b.device("freezers")
	const count = 24
	for i := range count {
		freezers.publish("t", fmt.Sprintf(`{"id":"f%d","temp":10,"log":%q}`, i, strings.Repeat("x", 1<<20)))
	}
	h.awaitHealth(1, "main/hook", "oldest signals are being discarded")
	if gap := lost.Next(); gap.Count == 0 {
		t.Errorf("got %.200v", gap)
	}
	hook.down.Store(false)
	arrived := hook.await(fmt.Sprint("f", count-1), true)
	h.awaitHealth(0)
	if discarded := must(h.Manage().Service(t.Context(), "main"))(t).Discarded; discarded == 0 || int(discarded)+len(arrived) != count {
		t.Errorf("%d arrived, and %d were discarded", len(arrived), discarded)
	}
}

func TestTheHostIsReadyOnlyWhileItsServicesRunAndItsSourcesAreConnected(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt")
	h := b.host(services("main", "in: {type: mqtt_in, topic: t}\nfew: {type: accumulate, from: in, key: input, max_keys: 1, initial: 0, update: state + 1}"))
	h.awaitHealth(1, "main/in", "not connected")
	b.start()
	h.awaitHealth(0)
	must(h.Manage().StopService(t.Context(), "main"))(t)
	h.awaitHealth(1, "main", "stopped")
	must(h.Manage().StartService(t.Context(), "main"))(t)
	h.awaitHealth(0)

	b.publishLines("t", []string{`"junk"`, `"hot"`, `{"no":"key"}`})
	h.awaitHealth(1, "main/few", "max_keys")
	moduletest.Eventually(t, "the count", func() bool { return h.Metric("sighost_instance_refused_keys_total") == 1 })
	must(h.Manage().ResetState(t.Context(), "main", "", new("junk")))(t)
	b.publish("t", `"hot"`)
	h.awaitHealth(0)
}
