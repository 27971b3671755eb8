package brokers_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/moduletest"
)

// Only the readings that waited can tell what happened while the host was down.
func TestAWaitIsDecidedByTheReadingsThatWaitedAtTheBroker(t *testing.T) {
	t.Parallel()
	const wait = 3 * time.Second
	b := newBroker(t, "mqtt").start()
	h := b.host(services("cold", `
uplink: {type: mqtt_in, topic: temp}
warm: {type: alarm, from: uplink, key: input.id, raise: input.temp > 0, for: 3s}
change: {type: transform, from: warm, expression: "[input.key, input.state, input.uncertain ?? false]"}
told: {type: logger, from: change}`)).connected()
	d := b.device("freezers")
	d.publish("temp", `{"id":"warms","temp":-5}`, `{"id":"recovers","temp":5}`, `{"id":"silent","temp":5}`)
	h.awaitLogged("told", `["warms",false,false]`, `["recovers",false,false]`, `["silent",false,false]`)
	h.Stop()

	d.publish("temp", `{"id":"recovers","temp":-5}`, `{"id":"warms","temp":5}`)
	time.Sleep(wait + 100*time.Millisecond) // the outage
	d.publish("temp", `{"id":"warms","temp":-5}`)
	h.again().awaitLogged("told", `["warms",true,true]`, `["warms",false,false]`, `["silent",true,false]`)
}

func TestAPauseIsNoDevicesSilence(t *testing.T) {
	t.Parallel()
	const devices = 20
	for paused, pid := range map[string]func(*host) int{
		"the host":   (*host).PID,
		"the module": func(h *host) int { return h.Module("mqtt").PID },
	} {
		t.Run(paused, func(t *testing.T) {
			t.Parallel()
			b := newBroker(t, "mqtt").start()
			h := b.host(services("cold", `
uplink: {type: mqtt_in, topic: alive}
silent: {type: watchdog, from: uplink, key: input, after: 2s}
told: {type: logger, from: silent}`)).connected()
			d := b.device("freezers")
			d.publish("alive", `"dead"`)
			d.stream("alive", func(n int) string { return fmt.Sprint(n % devices) })
			moduletest.Eventually(t, "all devices to be heard", func() bool { return len(h.logged("told")) > devices })

			process := pid(h)
			must(0, syscall.Kill(process, syscall.SIGSTOP))(t)
			time.Sleep(3 * time.Second) // the pause
			must(0, syscall.Kill(process, syscall.SIGCONT))(t)

			silent := func() []string {
				return slices.DeleteFunc(h.logged("told"), func(line string) bool { return !strings.Contains(line, `"state":true`) })
			}
			moduletest.Eventually(t, "the dead device to be reported", func() bool { return len(silent()) > 0 })
			h.Stop()
			if got := silent(); len(got) != 1 || !strings.Contains(got[0], "dead") {
				t.Errorf("these were reported silent: %q", got)
			}
		})
	}
}
