package brokers_test

import (
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

// The example's own tests prove its logic. This proves what they stand in for: payloads and topics.
func TestTheColdStoreExample(t *testing.T) {
	t.Parallel()
	b := newBroker(t, "mqtt").start()
	b.publish("freezer/stale/telemetry", "30", "-r")
	b.publish("freezer/thawing/defrost", "ON", "-r")
	h := b.hostWith(moduletest.Options{
		Project: rig.Path("examples", "cold-store"),
		Modules: []string{"mqtt", "history"},
		Args:    append(b.flags(), "--param", "warm_for=50ms", "--param", "silent_after=1h"),
	})
	awaitLast := func(path, text string) {
		moduletest.Eventually(t, path+" to have "+text, func() bool {
			answer := rig.Do(t, "GET", h.URL+"/history/cold/"+path+"?last=1", "")
			return strings.Contains(answer.Body, text)
		})
	}
	awaitLast("telemetry/connected", `"value":true`)
	awaitLast("defrost", `{"active":true,"key":"thawing"}`)

	// The broker keeps the reports for this session, also if the hour ends during the test.
	reports := []string{"-i", "reports", "-c", "-q", "1", "-t", "reports/flat/hourly", "-W", "30"}
	b.mosquitto("sub", "", append(reports, "-E")...)

	readings := h.Watch("cold/reading")
	b.publish("freezer/thawing/telemetry", "4")
	b.publish("freezer/flat/telemetry", `{"temp_c":-9.5,"door":null}`)
	b.publish("freezer/nested/telemetry", `{"Time":"2026-03-02T10:00:00","DS18B20":{"Id":"3C01","Temperature":-8.5}}`)
	b.publish("freezer/bare/telemetry", "-7.5\n")
	readings.Expect(parse(t,
		`{"key":"thawing","limit":-15,"temp":4}`, `{"key":"flat","limit":-15,"temp":-9.5}`,
		`{"key":"nested","limit":-15,"temp":-8.5}`, `{"key":"bare","limit":-15,"temp":-7.5}`)...)
	for _, freezer := range []string{"flat", "nested", "bare"} {
		b.wantRetained("alarms/"+freezer+"/warm", `"key":"`+freezer+`"`, `"state":true`)
		b.wantRetained("alarms/"+freezer+"/silent", `"key":"`+freezer+`"`, `"state":false`)
	}

	// It has been warm for longer than those three.
	b.wantRetained("alarms/thawing/warm", `"state":false`)
	b.publish("freezer/thawing/defrost", "OFF", "-r")
	b.wantRetained("alarms/thawing/warm", `"state":true`)
	b.publish("freezer/bare/telemetry", "-20")
	b.wantRetained("alarms/bare/warm", `"state":false`)

	if strings.Contains(h.Get("/history/cold/reading?last=1"), "stale") {
		t.Error("a retained reading counted as a new one")
	}

	// A service that ends for good emits the hour so far.
	must(0, h.Manage().DeleteService(t.Context(), "cold", ""))(t)
	rig.WantText(t, b.mosquitto("sub", "", append(reports, "-C", "1")...), `"count":1,"key":"flat","max":-9.5,"mean":-9.5,"min":-9.5`)
}
