package manage_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

var lines = []string{"Content-Type", "application/x-ndjson"}

func TestInjectedFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	feed := a.watch("main/In")
	values := []string{"1", "2.0", `"é"`, `{"a":[true]}`}
	clean := strings.Join(values, "\n") + "\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	for _, saved := range []string{clean, strings.TrimSpace(clean), windows, "\ufeff" + windows, utf16(windows), strings.ReplaceAll("\n"+clean, "\n", " \n\t\n")} {
		wantEqual(t, a.do("POST "+input, saved, lines...).Want(t, http.StatusAccepted).Body, "{\"accepted\":4}\n")
		wantValues(t, feed, values...)
	}
	for _, saved := range []string{"\ufeff{\r\n  \"a\": [true]\r\n}\r\n", utf16(values[3])} {
		a.do("POST "+input, saved).Want(t, http.StatusAccepted)
		wantValues(t, feed, values[3])
	}
	a.do("POST "+input, clean).WantError(t, fault.BadRequest, "for one value a line", "application/x-ndjson")
	a.do("POST "+input, "7").Want(t, http.StatusAccepted)
	wantValues(t, feed, "7")
}

func TestSignalsAreReadAsABrokersPayloadsAre(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	feed := a.watch("main/In")
	for _, odd := range []string{`{"a":1,"b":null}`, `{"a":1,"b":nan}`, "{\"a\":1}\x00"} {
		a.do("POST "+input, odd).Want(t, http.StatusAccepted)
		a.do("POST "+input, odd+"\n", lines...).Want(t, http.StatusAccepted)
		wantValues(t, feed, `{"a":1}`, `{"a":1}`)
	}
	a.do("POST "+input+"?dry_run=true", "1").WantError(t, fault.BadRequest, "dry_run")
}

func TestAnErrorGivesTheLineAndWhatWasAccepted(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	feed := a.watch("main/In")
	for bad, code := range map[string]fault.Code{
		"null": fault.BadRequest, "9223372036854775808": fault.BadRequest, strings.Repeat("[", 33): fault.BadRequest,
		`"` + strings.Repeat("x", 1<<20+1) + `"`: fault.PayloadTooLarge,
	} {
		refused := a.do("POST "+input, "1\n\n2\n"+bad+"\n3\n", lines...)
		refused.WantError(t, code, "line 4: ")
		rig.WantText(t, refused.Body, `"line":4,"accepted":2`)
		wantValues(t, feed, "1", "2")
	}
	a.do("POST "+input, `"`+strings.Repeat("x", 1<<20)+`"`).WantError(t, fault.PayloadTooLarge)
	a.do("POST /services/spare/instances/Big/inputs/__default_terminal_value", "", lines...).WantError(t, fault.NotRunning)
}

func TestEachLineOfASlowStreamArrivesAtOnce(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	feed := a.watch("main/In")
	body, upload := io.Pipe()
	defer upload.Close()
	answered := make(chan string, 1)
	go func() {
		response, err := http.Post(a.URL+input, lines[1], body)
		if err != nil {
			answered <- err.Error()
			return
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		answered <- string(text)
	}()
	for n := range 3 {
		fmt.Fprintln(upload, n)
		wantValues(t, feed, strconv.Itoa(n))
	}
	a.ok("POST /services/main/restart", "")
	fmt.Fprintln(upload, 3)
	wantValues(t, feed, "3")
	a.ok("POST /services/main/stop", "")
	fmt.Fprintln(upload, 4)
	rig.WantText(t, <-answered, `"error":"not_running"`, `"line":5,"accepted":4`)
}

func TestAStreamHasNoLimit(t *testing.T) {
	t.Parallel()
	const count = 200_000
	a := start(t, files{"configurations/Big.cfg": `{"type":"filter","attr_value":{"condition":"input % 10000 == 0"}}`})
	feed := a.watch("main/Big/true")
	var body strings.Builder
	for n := range count {
		fmt.Fprintln(&body, n)
	}
	wantEqual(t, rig.Decode[manage.Injected](t, a.do("POST "+input, body.String(), lines...)).Accepted, count)
	for n := 0; n < count; n += 10_000 {
		wantValues(t, feed, strconv.Itoa(n))
	}
	rig.WantText(t, a.ok("GET /metrics", "").Body, fmt.Sprintf("sighost_service_signals_total{service=\"main\"} %d\n", 2*count))
}
