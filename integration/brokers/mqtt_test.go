package brokers_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func TestPayloadFormats(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	h := b.host(project(
		`json mqtt_in "topic":"json/+","with_topic":true`,
		`text mqtt_in "topic":"raw","format":"text"`,
		`bytes mqtt_in "topic":"raw","format":"bytes"`,
		`out mqtt_out "topic":"raw","format":"bytes","qos":0`,
	)).connected()
	json, text, bytes := h.Watch("main/json"), h.Watch("main/text"), h.Watch("main/bytes")
	badJSON, badText, badOut := h.Watch("main/json/error"), h.Watch("main/text/error"), h.Watch("main/out/error")

	for payload, reason := range map[string]string{
		`{"celsius": 2`: "the text ends", "null": "null is not a value", strings.Repeat("1", 4<<20): "over the limit",
		strings.Repeat("[", 32) + strings.Repeat("]", 32): "32 levels",
	} {
		b.publish("json/bad", payload)
		wantReason(t, badJSON, reason, `"topic":"json/bad"`)
	}
	b.publish("json/a", "\uFEFF{\"celsius\": 21.5, \"battery\": null, \"last\": [1, null]}\r\n")
	json.Expect(parse(t, `{"payload":{"celsius":21.5,"last":[1,null]},"topic":"json/a"}`)...)

	b.publish("raw", "\xff\xfe")
	wantReason(t, badText, "not UTF-8")
	h.send("main/out", "5", `"on"`)
	wantReason(t, badOut, "takes bytes or a string", `"payload":"5"`)
	text.Expect(parse(t, `"on"`)...)
	bytes.Expect(value.Bytes([]byte("\xff\xfe")), value.Bytes([]byte("on")))
}

func TestOverlappingFiltersEachGetAMessageOnce(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	files := project(`all mqtt_in "topic":"site/#"`, `some mqtt_in "topic":"site/+/level","qos":2`)
	files["services/late.cfg"] = `{"execution":[{"name":"all"}]}`
	h := b.host(files).connected()
	all, some, late := h.Watch("main/all"), h.Watch("main/some"), h.Watch("late/all")

	b.publish("site/a/level", "1", "-r")
	all.Expect(parse(t, "1")...)
	for range 2 { // Only the instance that starts gets the retained message.
		must(h.Manage().StartService(t.Context(), "late"))(t)
		late.Expect(parse(t, "1")...)
		b.publish("site/a/level", "2", "-q", "2")
		late.Expect(parse(t, "2")...)
		must(h.Manage().StopService(t.Context(), "late"))(t)
	}
	b.publish("site/a/level", "3")
	all.Expect(parse(t, "2", "2", "3")...)
	some.Expect(parse(t, "1", "2", "2", "3")...)
}

func TestABurstFromMosquittoPubArrivesWhole(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	in := b.host(project(`in mqtt_in "topic":"burst"`)).connected().Watch("main/in")
	b.mosquitto("pub", strings.Join(numbers(0, 10_000), "\n")+"\n", "-t", "burst", "-l")
	in.Expect(parse(t, numbers(0, 10_000)...)...)
}

func TestAMessageThatTheBrokerForbidsGoesToError(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt", "acl_file "+writeFile(t, "acl", "topic read #\n")).start()
	h := b.host(project(`once mqtt_out "topic":"t"`, `exactly mqtt_out "topic":"t","qos":2`)).connected()
	for _, path := range []string{"main/once", "main/exactly"} {
		refused := h.Watch(path + "/error")
		h.send(path, "7")
		wantReason(t, refused, "refused", "not authorized", `"payload":"7"`)
	}
}

func TestUnconfirmedMessagesSurviveTheBrokersDeath(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	h := b.host(loop("mqtt", "topic")).connected()
	in := h.Watch("main/in")
	b.signal(syscall.SIGSTOP)
	h.send("main/out", numbers(0, 100)...)
	b.kill()
	b.start()
	wantInexactGap(t, in) // The broker has lost the session.
	in.Expect(parse(t, numbers(0, 100)...)...)
}

func TestWhatIsPublishedWhileTheConnectionIsBrokenArrivesLater(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt", "persistence true", "persistence_location "+t.TempDir()+"/").start()
	h := b.hostWith(moduletest.Options{
		Files: project(`in mqtt_in "topic":"t"`), Modules: []string{"mqtt"}, Args: append(b.flags(), "--health-timeout", "1m"),
	}).connected()
	in, pid := h.Watch("main/in"), h.Module("mqtt").PID

	must(0, syscall.Kill(pid, syscall.SIGSTOP))(t)
	b.signal(syscall.SIGTERM)
	must(0, b.process.Wait())(t)
	b.start().publish("t", "1")
	must(0, syscall.Kill(pid, syscall.SIGCONT))(t)
	in.Expect(value.Int(1))
	h.awaitMetric("connects_total", 2)
}

func TestTheSensorsExample(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	h := b.hostWith(moduletest.Options{
		Project: rig.Path("examples", "sensors"),
		Modules: []string{"mqtt"},
		Args:    append(b.flags(), "--param", "silent_after=200ms"),
	})
	b.wantRetained("alarms/boiler/silent", `"state":true`)
	b.publish("sensors/boiler", `{"celsius":81.5,"battery":null}`, "-r")
	b.wantRetained("alarms/boiler/too_hot", `"state":true,"value":81.5}`)
	for _, celsius := range []string{"79", "82", "71", "null", "69"} {
		b.publish("sensors/boiler", `{"celsius":`+celsius+`}`)
	}
	b.wantRetained("alarms/boiler/too_hot", `"state":false,"value":69}`)
	b.publish("sensors/boiler", "{broken")
	h.WaitForLog("expected a quoted key")
}
