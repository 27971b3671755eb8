package clients_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// startTimed has main/timed give each number that is a time to itself as its own. Any other goes on without one.
func startTimed(t *testing.T) *fixture {
	t.Helper()
	return start(t, map[string]string{"timed": `{"type":"timestamp","attr_value":{"time":"input"}}`}, "--set", "signal_feed.retain=main/timed/*")
}

func TestOwnTimesReachEveryKindOfSubscription(t *testing.T) {
	t.Parallel()
	f := startTimed(t)
	timed, pattern := ref("timed"), terminal.Ref{Service: "*", Instance: "timed", Terminal: terminal.Default}
	at := time.Now().Add(-3 * time.Hour).UnixMilli()
	subscriptions := map[string]*client.Subscription{
		"packed":   f.subscribe(f.admin, timed, overFeed),
		"JSON":     f.subscribe(f.admin, timed, client.SubscribeOptions{JSON: true}),
		"polled":   f.subscribe(f.admin, timed, overPoll),
		"pattern":  f.subscribe(f.admin, pattern, overFeed),
		"filtered": f.subscribe(f.admin, timed, client.SubscribeOptions{Where: "time() == input || time() > now() - 600000"}),
	}
	isLate := client.SubscribeOptions{Where: "time() < now() - 3600000"}
	late, thinned := f.subscribe(f.admin, timed, isLate), f.subscribe(f.admin, timed, client.SubscribeOptions{MaxHz: 1000})
	f.must(f.admin.Manage().Inject(f.ctx, echo, value.BatchOf(value.Int(at), value.Int(0), value.Int(at+1))))
	subscriptions["replayed"] = f.subscribe(f.admin, timed, client.SubscribeOptions{Replay: 3})

	for name, s := range subscriptions {
		for _, want := range []int64{at, 0, at + 1} {
			if got := f.next(s); got.At != want || got.Value != value.Int(want) || time.Since(got.Time()) > time.Hour {
				t.Errorf("%s: got %+v, want the own time %d", name, got, want)
			}
		}
	}
	isLate.Replay = 2
	f.want(late, fmt.Sprint(at, at+1))
	f.want(f.subscribe(f.admin, timed, isLate), fmt.Sprint(at, at+1))
	for last := f.next(thinned); last.At != at+1; last = f.next(thinned) {
		if last.Value != value.Int(last.At) {
			t.Fatalf("with MaxHz came %+v", last)
		}
	}

	for format, want := range map[string]string{"json": fmt.Sprintf(`"at":%d,`, at+1), "text": time.UnixMilli(at + 1).Format("(at 2006-01-02 15:04:05.000)")} {
		output, err := exec.Command(rig.Binary("sigctl"), "-a", f.URL, "tail", "main/timed", "--replay", "1", "-n", "1", "--format", format).Output()
		f.must(err)
		rig.WantText(t, string(output), want)
	}
}

func TestAPackedFrameHasOwnTimesOnlyForAClientThatAsks(t *testing.T) {
	t.Parallel()
	f := startTimed(t)
	watch := func(fields ...string) *rawws.Client {
		c := rawws.Dial(t, f.URL)
		c.Subscribe("a", "main/timed", append(fields, `"dir":"out"`, `"format":"packed"`)...)
		return c
	}
	clients := map[string]*rawws.Client{"asks": watch(`"at":true`), "plain": watch(), "filtered": watch(`"where":"true"`), "thinned": watch(`"max_hz":10`)}
	signal := value.BatchOf(value.Int(time.Now().UnixMilli()))
	f.must(f.admin.Manage().Inject(f.ctx, echo, signal))
	clients["indexed"] = rawws.Dial(t, f.URL)
	clients["indexed"].SendText(rawws.SubscribeCommand("a", "main/timed", `"dir":"out"`, `"format":"packed"`, `"replay":1`))
	clients["indexed"].Next()

	for name, c := range clients {
		const recordSize = 9
		head, isLast := strings.CutSuffix(string(c.Frame().Payload), string(signal.Packed()))
		want := byte(0x10)
		if name == "asks" {
			want = 0x13
		}
		if !isLast || len(head) < recordSize || head[len(head)-recordSize] != want {
			t.Errorf("%s: the value follows % x, not the tag %#x", name, head, want)
		}
	}
}
