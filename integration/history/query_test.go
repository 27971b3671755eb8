package history_test

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

// noon is 2020-07-01T12:00:00Z.
const noon = 1593604800000

func TestQueries(t *testing.T) {
	t.Parallel()
	h := start(t, t.TempDir(), "--set", "history.keep=9000w", "--set", "history.terminals=cold/readings/*,main/*/*")
	h.send("main/past", at(noon, 1), at(noon+500, 2.5), at(noon+1000, `"Zürich"`), at(noon+2000, "9007199254740993"))
	h.send("cold/readings",
		at(noon, `{"key":7,"celsius":-18.5,"door":{"open":false}}`),
		at(noon+1, `{"key":"=cmd()","celsius":"-3","note":"a,\"b\"\nc","time":" +1","list":[1,2]}`),
		at(noon+2, `{"key":"7","celsius":-20,"door":{"open":true},"door.open":5}`))
	const past, readings = `{"terminal":"main/past/__default_terminal_value",`, `{"terminal":"cold/readings/__default_terminal_value",`
	const span = "from=2020-07-01T14:00:00+02:00&to=1593604802000"

	t.Run("answers", func(t *testing.T) {
		for path, want := range map[string]string{
			"/main/past": "",
			"/main/live": "",
			"/main/past?" + span: past + `"t":1593604800000,"type":"int","value":1}` + "\n" +
				past + `"t":1593604800500,"type":"double","value":2.5}` + "\n" +
				past + `"t":1593604801000,"type":"string","value":"Zürich"}` + "\n",
			"/main/past?last=1":                               past + `"t":1593604802000,"type":"int","value":9007199254740993}` + "\n",
			"/main/past?last=1&to=1593604800500":              past + `"t":1593604800000,"type":"int","value":1}` + "\n",
			"/main/past?limit=1&" + span + "&where=input%3C3": past + `"t":1593604800500,"type":"double","value":2.5}` + "\n",
			"/main/past?step=1s&" + span:                      past + `"t":1593604800000,"count":2,"min":1.0,"max":2.5,"mean":1.75,"last":2.5}` + "\n" + past + `"t":1593604801000,"count":1}` + "\n",
			"/cold/readings?last=1&where=input.celsius%3E0":   "",
			"/cold/readings?key=7&step=1m&where=input.celsius%3E-19&" + span: readings + `"t":1593604800000,"key":"7","count":1,"fields":{` +
				`"celsius":{"count":1,"min":-18.5,"max":-18.5,"mean":-18.5,"last":-18.5},"door.open":{"count":1,"min":0.0,"max":0.0,"mean":0.0,"last":0.0}}}` + "\n",
			"/cold/readings?format=csv&" + span: "\ufeff" + `time (UTC),"key","celsius","door.open","door.open (2)","list","note","time","gap"` + "\r\n" +
				`2020-07-01 12:00:00.000,7,-18.5,,false,,,,` + "\r\n" +
				`2020-07-01 12:00:00.001,"'=cmd()",-3,,,"[1,2]","a,""b""` + "\n" + `c","' +1",` + "\r\n" +
				`2020-07-01 12:00:00.002,"7",-20,5,true,,,,` + "\r\n",
			"/main/past?format=csv&step=1h&tz=Europe/Berlin&decimal=comma&" + span: "\ufeff" + `time (Europe/Berlin);"count";"min";"max";"mean";"last";"gap"` + "\r\n" +
				"2020-07-01 14:00:00,000;3;1,0;2,5;1,75;2,5;\r\n",
		} {
			if got := h.get(path).Want(t, http.StatusOK).Body; got != want {
				t.Errorf("%s gives\n%s\nwant\n%s", path, got, want)
			}
		}
	})

	t.Run("refusals", func(t *testing.T) {
		for query, want := range map[string]string{
			"from=yesterday": "from must be a time", "from=-8": "from must", "to=2020-07-01": "to must", "to=99999999999999999": "to must",
			"from=-1h&to=-2h": "is after to", "from=1&from=2": "from is given more than once", "form=-8h": `unknown parameter "form"`,
			"step=0": "step must", "step=-1s": "step must", "step=0.5ms": "step must", "step=soon": "step must",
			"step=1ms": "step would give 3600000 rows, and the limit is 1000000", "step=1s&from=1593604800000&to=1594204800000": "each of 2 keys",
			"where=" + url.QueryEscape("input >"): "where is not a condition", "where=80": "where is not a condition",
			"last=maybe": "last must", "last=1&step=1s": "step cannot be combined with last", "limit=0": "limit must",
			"format=xlsx": "format must", "tz=UTC": "tz needs format=csv", "by=own": "by must", "step=0mo": "step must",
			"format=csv&tz=../x": "tz must", "key=%zz": "cannot be read",
		} {
			h.get("/cold/readings?"+query).WantError(t, fault.BadRequest, want)
		}
		h.get("/cold").WantError(t, fault.BadRequest, "SERVICE/INSTANCE")
		h.get("/cold/freezer").WantError(t, fault.NotFound, "freezer")
		h.get("/cold/warm").WantError(t, fault.NotFound, "history.terminals")
	})

	t.Run("a signal can be read at once, also by its instance alone", func(t *testing.T) {
		watcher := h.Watch("main/sign/true")
		h.Inject("main/live", value.Int(5))
		watcher.Next()
		rig.WantText(t, h.get("/main/sign/true").Body, `"value":5}`)
		rig.WantText(t, h.get("/main/sign").Body, `"terminal":"main/sign/true"`)
	})

	t.Run("Go", func(t *testing.T) {
		lines := h.lines("main/past", client.HistoryQuery{From: "0", Limit: 2})
		wantEqual(t, len(lines), 2)
		wantEqual(t, lines[0].Value, value.String("Zürich"))
		wantEqual(t, lines[1].Event, client.Event{Terminal: ref("main/past").String(), UnixMilli: noon + 2000, Value: value.Int(1<<53 + 1)})
		step := h.lines("cold/readings", client.HistoryQuery{From: fmt.Sprint(noon), To: fmt.Sprint(noon + 5), Key: "7", Step: "1d"})[0].Step
		wantEqual(t, step.Key == "7" && step.Count == 2 && math.IsNaN(step.Min), true)
		wantEqual(t, step.Fields["celsius"], client.Measures{Count: 2, Min: -20, Max: -18.5, Mean: -19.25, Last: -20})
	})

	t.Run("sigctl", func(t *testing.T) {
		for _, c := range []struct {
			args, want string
			status     int
		}{
			{"--format text", "cold/readings   2020-07-01 12:00:00  2020-07-01 12:00:00  3        2", 0},
			{"main/past --last --format text", "2020-07-01 12:00:02.000  main/past  9007199254740993\n", 0},
			{"main/past --from 1593604800000 --to 1593604801000 --step 1s --format text", "main/past  2 signals  1 to 2.5, mean 1.75\n", 0},
			{"*/past --last", past + `"t":1593604802000`, 0},
			{"main/past --from soon", "from must be a time", 2},
			{"main/past cold/readings --format csv", "a CSV holds one terminal", 2},
			{"hot/*", "no terminal that fits hot/*/*", 5},
		} {
			output, status := sigctl(t, h.URL, strings.Fields(c.args)...)
			rig.WantText(t, output, c.want)
			wantEqual(t, status, c.status)
		}
	})

	t.Run("JavaScript", func(t *testing.T) { rig.NodeTests(t, "history.test.js", "SIG_URL="+h.URL) })

	t.Run("a gap, and a deleted service", func(t *testing.T) {
		h.send("main/past", "[4]", at(noon+3000, true))
		rig.Do(t, "POST", h.URL+"/services/main/stop", "").Want(t, http.StatusOK)
		wantEqual(t, rig.Do(t, "DELETE", h.URL+"/services/main", "").Status/100, 2)
		const query = "/main/past?from=1593604802001&to=1593604804000"
		rig.WantText(t, h.get(query).Body, past+`"gap":"lost","count":4,"from":1593604802001,"to":`, `"value":true`)
		rig.WantText(t, h.get(query+"&format=csv").Body, `2020-07-01 12:00:02.001,,"4 lost until 2020-07-01 12:00:0`)
	})
}

func TestANarrowTokenSeesNothingBeyondItsPatterns(t *testing.T) {
	t.Parallel()
	const admin, narrow = "admin-0123456789ab", "narrow-0123456789ab"
	tokens := moduletest.WriteProject(t, "", map[string]string{"tokens": admin + " admin\n" + narrow + " read */live/*\n"})
	h := startWith(t, moduletest.Options{Token: admin, Args: []string{"--token-file", filepath.Join(tokens, "tokens"), "--set", "history.terminals=main/*/*,cold/warm/*"}})
	h.send("main/live", "1")
	h.get("").WantError(t, fault.Unauthorized)
	get := func(path string) rig.Response { return h.get(path, "Authorization", "Bearer "+narrow) }
	rig.WantText(t, get("/main/live").Body, `"value":1`)
	for _, path := range []string{"/main/sign/true", "/main/sign", "/main/sign/true?last=1&format=csv", "/main/absent"} {
		get(path).WantError(t, fault.Forbidden)
	}
	list := rig.Decode[manage.HistoryList](t, get(""))
	wantEqual(t, fmt.Sprint(list.Recording, len(list.Terminals)), "[main/live/*] 1")
	wantEqual(t, list.Bytes, list.Terminals[0].Bytes)
}

func TestWithoutTheModuleSigctlSaysHowToGetIt(t *testing.T) {
	t.Parallel()
	h := moduletest.Start(t, moduletest.Options{Args: []string{"--modules", "http_server"}})
	output, status := sigctl(t, h.URL, "main/live")
	rig.WantText(t, output, "--module history")
	wantEqual(t, status, 5)
}
