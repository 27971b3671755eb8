package brokers_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/moduletest"
)

// Each usable reading flips the alarm, so the feed shows every one of them.
const flippingAlarm = `
telemetry: {type: mqtt_in, topic: readings, with_topic: true}
reading: {type: transform, from: telemetry, expression: {n: input.payload.n, t: input.payload.t}}
hot: {type: alarm, from: reading, raise: input.t > 80}
number: {type: transform, from: telemetry, expression: input.payload.n}
seen: {type: logger, from: number}`

// oddForms are readings as devices send them. All can be used.
var oddForms = []string{
	`{"n":%d,"t":%s}`, `{"n":%d,"t":"%s"}`, `{"n":%d,"t":%s,"h":nan}`, "{\"n\":%d,\"t\":%s}\x00", "\uFEFF{\"n\":%d,\"h\":null,\"t\":%s}\r\n",
}

// plant is a stream of numbered readings, and the hosts that it has gone through.
type plant struct {
	*host
	device  *device
	earlier []string // what the hosts before this one have logged
	next    int      // the readings below it have reached the service
	read    int      // of the logged ones
}

// catchUp waits for further readings, and checks that none is missing before them.
func (p *plant) catchUp(crashed bool) {
	p.t.Helper()
	p.awaitMore("seen")
	logged := append(slices.Clone(p.earlier), p.logged("seen")...)
	for _, text := range logged[p.read:] {
		n := must(strconv.Atoi(text))(p.t)
		if n > p.next || (n < p.next && !crashed) {
			p.t.Fatalf("reading %d came in the place of %d", n, p.next)
		}
		p.next = max(p.next, n+1)
	}
	p.read = len(logged)
}

// settle waits until the readings that come are new ones, so that a crash has no repeats left.
func (p *plant) settle(crashed bool) {
	p.t.Helper()
	p.catchUp(crashed)
	for before := p.next; crashed && p.next < before+20; {
		p.catchUp(crashed)
	}
}

// checkFeed follows the alarm for a while: each reading flips it, however odd its form.
func (p *plant) checkFeed() {
	p.t.Helper()
	hot := p.Watch("main/hot")
	defer hot.Close()
	last := -1
	for range 20 {
		event := hot.Next()
		var alarm struct {
			State bool
			Value struct{ N int }
		}
		must(0, json.Unmarshal([]byte(event.Value.String()), &alarm))(p.t)
		if event.Gap != client.NoGap || alarm.State != (alarm.Value.N%2 == 1) || (last >= 0 && alarm.Value.N != last+1) {
			p.t.Fatalf("after reading %d the feed gave %+v", last, event)
		}
		last = alarm.Value.N
	}
}

// checkFailures sends readings that cannot be used. Each is counted where it fails, with a reason.
func (p *plant) checkFailures() {
	p.t.Helper()
	for _, c := range []struct{ payload, path, reason string }{
		{`{"n":`, "main/telemetry", `topic "readings": JSON value, at byte 5`},
		{`{"temp":95}`, "main/number", "input.payload.n is missing; the map has: temp"},
	} {
		before := p.node(c.path).Failed
		p.device.publish("readings", c.payload, c.payload)
		p.awaitFailures(c.path, int(before)+2, c.reason)
	}
}

type disturbance struct {
	crash bool
	cause func(p *plant)
}

var disturbances = []disturbance{
	{cause: func(p *plant) { must(p.Manage().RestartService(p.t.Context(), "main"))(p.t) }},
	{cause: func(p *plant) {
		before := strings.Count(p.Log(), "connected to the broker")
		p.Signal(syscall.SIGHUP)
		moduletest.Eventually(p.t, "a new runtime", func() bool { return strings.Count(p.Log(), "connected to the broker") > before })
	}},
	{cause: func(p *plant) {
		p.Stop()
		p.earlier = append(p.earlier, p.logged("seen")...)
		p.host = p.again()
	}},
	{cause: func(p *plant) { p.Restart("mqtt") }},
	{crash: true, cause: func(p *plant) {
		p.Freeze("mqtt")
		p.WaitForRecovery("mqtt")
	}},
	{crash: true, cause: func(p *plant) {
		p.Kill("mqtt")
		p.WaitForRecovery("mqtt")
	}},
}

func readThroughDisturbances(t *testing.T, rounds int) {
	b := newBroker(t, "mqtt").start()
	p := &plant{host: b.host(services("main", flippingAlarm), "broker_queue=100000").connected(), device: b.device("odd")}
	forms, order := rand.New(rand.NewPCG(11, 1)), rand.New(rand.NewPCG(11, 2))
	stop := b.device("steady").stream("readings", func(n int) string {
		return fmt.Sprintf(oddForms[forms.IntN(len(oddForms))], n, []string{"21", "95.5"}[n%2])
	})
	p.settle(false)
	for range rounds {
		for _, i := range order.Perm(len(disturbances)) {
			disturbances[i].cause(p)
			p.settle(disturbances[i].crash)
			p.checkFeed()
			p.checkFailures()
		}
	}
	p.catchUp(false)
	last := strconv.Itoa(stop() - 1)
	moduletest.Eventually(t, "the last reading", func() bool { return slices.Contains(p.logged("seen"), last) })
}

func TestEveryReadingReachesTheServiceWhateverRestarts(t *testing.T) {
	t.Parallel()
	readThroughDisturbances(t, 1)
}

func TestSoakEveryReadingReachesTheServiceWhateverRestarts(t *testing.T) {
	if !rig.Long() {
		t.Skip("make soak runs it")
	}
	t.Parallel()
	readThroughDisturbances(t, 15)
}

func TestAPendingAlarmRisesOnceAndOnTimeThroughAnEditAnUpgradeAndARestart(t *testing.T) {
	t.Parallel()
	const delay = 4 * time.Second
	freezers := func(limit int) string {
		return fmt.Sprintf(`
telemetry: {type: mqtt_in, topic: freezer/+, with_topic: true}
warm: {type: alarm, from: telemetry, key: "split(input.topic, '/')[1]", raise: input.payload > %d, for: %v}
stamped: {type: transform, from: warm, expression: {state: input.state, since: parse_time(input.since), at: now()}}
publish: {type: mqtt_out, from: stamped, topic: alarms}`, limit, delay)
	}
	b := newBroker(t, "mqtt").start()
	h := b.host(services("cold", freezers(-15))).connected()
	d := b.device("device").subscribe("alarms")
	alarm := func(i int) (a struct {
		State     bool
		Since, At int64
	}) {
		t.Helper()
		must(0, json.Unmarshal([]byte(strings.TrimPrefix(d.await(i + 1)[i], "alarms ")), &a))(t)
		return a
	}
	d.publish("freezer/7", "-5")
	first := alarm(0)

	h.apply("cold", freezers(-12))
	h.Restart("mqtt")
	h.Stop()
	h = h.again()
	back := time.Now().UnixMilli()
	risen := alarm(1)
	// A delay that began anew would show in since. On a slow machine it may have run out before the host was back.
	due := risen.Since + delay.Milliseconds()
	if first.State || !risen.State || risen.Since != first.Since || risen.At < due || risen.At >= max(due, back)+delay.Milliseconds()/2 {
		t.Fatalf("the alarms are %+v and %+v, and the host was back at %d", first, risen, back)
	}

	h.Restart("mqtt")
	h.Stop()
	h.again()
	d.publish("freezer/7", "-4", "-13")
	if cleared := alarm(2); cleared.State {
		t.Errorf("the raised alarm fired again: %+v", cleared)
	}
}
