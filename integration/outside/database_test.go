package outside_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func startDatabase(t *testing.T) (url string) {
	address := rig.FreeAddress(t)
	command := exec.Command(rig.Tool(t, "victoria-metrics"), "-httpListenAddr="+address, "-storageDataPath="+t.TempDir(), "-memory.allowedBytes=200MB",
		"-dedup.minScrapeInterval=1ms") // As InfluxDB does, it keeps one value for each time.
	must(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	return "http://" + address
}

func TestReadingsReachATimeSeriesDatabaseInBatches(t *testing.T) {
	t.Parallel()
	database := startDatabase(t)
	h := start(t, "http_client", strings.ReplaceAll(fromManual(t, "line_protocol"), "http://localhost:8428", database))
	const each = 500
	// The protocol cannot hold a line break, so it is stored spelt out.
	stored := map[string]string{"plain": "plain", `a "b",c=d`: `a "b",c=d`, "two\nlines temp=1": `two\nlines temp=1`}
	anHourAgo := time.Now().Add(-time.Hour).Unix()
	var readings []value.Value
	want := map[string]float64{}
	for key, name := range stored {
		for temp := range int64(each) {
			measured := value.Pair("ts", value.Int(anHourAgo+temp))
			readings = append(readings, value.Merge(reading(key, temp), value.MapOf(measured)))
		}
		want[name] = each * (each - 1) / 2
	}
	h.Inject("main/reading", readings...)

	sums := map[string]float64{}
	defer func() { t.Logf("the database has %v", sums) }()
	moduletest.Eventually(t, "the readings to be read back", func() bool {
		_, _ = rig.Try(http.MethodGet, database+"/internal/force_flush", "")
		exported, _ := rig.Try(http.MethodPost, database+"/api/v1/export?match[]=freezer_temp", "")
		clear(sums)
		for line := range strings.Lines(exported.Body) {
			var series struct {
				Metric map[string]string
				Values []float64
			}
			must(t, json.Unmarshal([]byte(line), &series))
			for _, v := range series.Values {
				sums[series.Metric["key"]] += v
			}
		}
		return maps.Equal(sums, want)
	})
	moduletest.Eventually(t, "all to count as sent", func() bool { return h.Metric("sighost_http_client_sent_total") == 3*each })
	if requests := h.Metric("sighost_http_client_requests_total"); requests >= 3*each/2 {
		t.Errorf("%v requests were made", requests)
	}
}
