package history_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

func late(observed, own int64, signal any) string {
	return fmt.Sprintf("[%d,%v,%d]", observed, signal, own)
}

func TestOwnTimes(t *testing.T) {
	t.Parallel()
	h := start(t, t.TempDir(), "--set", "history.terminals=cold/readings/*,main/past/*")
	now := time.Now().UnixMilli()
	// A gateway hands over a reading for each hour of October and November, newest first.
	october := time.Date(2020, time.September, 30, 22, 0, 0, 0, time.UTC)
	var backlog []string
	for hours := 745 + 720 - 1; hours >= 0; hours-- {
		backlog = append(backlog, late(now, october.Add(time.Duration(hours)*time.Hour).UnixMilli(), hours))
	}
	h.send("main/past", backlog...)
	h.send("cold/readings", at(now-1, `{"key":7.0,"celsius":-20}`), late(now+1, noon, `{"key":"7","celsius":-19}`))

	t.Run("days, weeks and months follow the zone", func(t *testing.T) {
		for step, want := range map[string]string{
			"1d":  "10-24T00 24, 10-25T00 25, 10-26T00 24, 10-27T00 1, ",
			"1w":  "10-19T00 49, 10-26T00 25, ",
			"1mo": "10-01T00 74, ",
		} {
			berlin, err := time.LoadLocation("Europe/Berlin")
			must(t, err)
			got := ""
			for _, line := range h.lines("main/past", client.HistoryQuery{From: "2020-10-23T22:00:00Z", To: "2020-10-27T00:00:00Z", Step: step, Zone: berlin.String()}) {
				got += fmt.Sprint(line.Time().In(berlin).Format("01-02T15 "), line.Step.Count, ", ")
			}
			wantEqual(t, got, want)
		}
		output, _ := sigctl(t, h.URL, "main/past", "--from", "0", "--step", "1mo", "--tz", "Europe/Berlin", "--format", "text")
		wantEqual(t, output, "2020-10-01 00:00:00.000  main/past  745 signals  0 to 744, mean 372\n2020-11-01 00:00:00.000  main/past  720 signals  745 to 1464, mean 1104.5\n")
	})

	t.Run("selected and ordered by either time", func(t *testing.T) {
		first := h.lines("main/past", client.HistoryQuery{From: "0"})[0]
		wantEqual(t, fmt.Sprint(first.Value, first.At, first.UnixMilli), fmt.Sprint(0, october.UnixMilli(), now))
		wantEqual(t, len(h.lines("main/past", client.HistoryQuery{})), 0)
		wantEqual(t, h.lines("main/past", client.HistoryQuery{By: "t"})[0].Value.String(), "1464")
		wantEqual(t, h.lines("main/past", client.HistoryQuery{From: "0", Limit: 1})[0].Value.String(), "1464")
		wantEqual(t, h.lines("main/past", client.HistoryQuery{Last: true})[0].Value.String(), "0")
		rig.WantText(t, h.get("/cold/readings?from=0&key=7&format=csv").Body, "\r\n2020-07-01 12:00:00.000,\"7\",-19,\r\n", ",7.0,-20,")
		rig.WantText(t, h.get("/cold/readings?from=0&where=time()<1600000000000").Body, fmt.Sprintf(`"t":%d,"at":%d,"type":"map"`, now+1, noon))
	})

	t.Run("sigctl merges terminals by the time of observation", func(t *testing.T) {
		output, status := sigctl(t, h.URL, "main/past", "cold/*", "--by", "t", "--format", "json")
		wantEqual(t, status, 0)
		lines := strings.Split(strings.TrimSpace(output), "\n")
		wantEqual(t, len(lines), len(backlog)+2)
		rig.WantText(t, lines[0], `"celsius":-20`)
		rig.WantText(t, lines[1], `"value":1464`)
		rig.WantText(t, lines[len(lines)-1], `"celsius":-19`)
		h.get("?terminals=main/past,main/absent").WantError(t, fault.NotFound, "absent")
		h.get("?terminals=main/past&step=1h").WantError(t, fault.BadRequest, "step")
	})
}

func TestTheAlarmsJournalOutlivesTheHost(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	h := start(t, dir, "--set", "history.terminals=cold/readings/*")
	now := time.Now().UnixMilli()
	h.send("cold/readings", at(now, `{"key":"a","celsius":-20}`), at(now, `{"key":"b","celsius":-5}`), at(now, `{"key":"b","celsius":-20}`))
	get := func(path string) string {
		return rig.Do(t, "GET", h.URL+"/alarms/"+path, "").Want(t, http.StatusOK).Body
	}
	moduletest.Eventually(t, "the clearing", func() bool { return strings.Contains(get("journal"), `"cleared"`) })
	h.Stop()

	h = start(t, dir, "--set", "history.terminals=cold/readings/*")
	events := get("journal?key=b")
	wantEqual(t, strings.Count(events, "\n"), 2)
	rig.WantText(t, events, `"event":"raised"`, `"event":"cleared"`)
	rig.WantText(t, get("report?from=-1h&format=csv"), `"cold","warm","a",0,0,0,`, `"cold","warm","b",1,`)
	if strings.Contains(get("report?from=-1h"), `"unwatched_ms":0`) {
		t.Errorf("the time in which the host was down counts as watched: %s", get("report?from=-1h"))
	}
}
