package clients_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func TestBothTransportsGiveTheSameStream(t *testing.T) {
	t.Parallel()
	f := start(t, map[string]string{"square": `{"type":"transform","attr_value":{"expression":"input * input"}}`}, "--set", "signal_feed.retain=main/echo/*")
	const exact = `9007199254740993 -9223372036854775808 {"a":[9223372036854775807,2.0,"é\u0000"]} true`
	for name, options := range transports {
		t.Log("over", name)
		out, in := f.subscribe(f.admin, echo, options), f.subscribe(f.admin, echo.With(terminal.In), options)
		accepted, err := f.admin.Send(f.ctx, echo, strings.NewReader(strings.ReplaceAll(exact, " ", "\n")))
		if f.must(err); accepted != 4 {
			t.Errorf("%d were accepted", accepted)
		}
		f.want(in, exact)
		last := f.want(out, exact)

		replay, after := options, options
		replay.Replay, after.After = 1, last.Index-1
		f.want(f.subscribe(f.admin, echo, replay), "true")
		f.want(f.subscribe(f.admin, echo, after), "true")

		// Only the output has the square, so this shows which side is the default.
		square := f.subscribe(f.admin, ref("square"), options)
		f.must(f.admin.Manage().Inject(f.ctx, ref("square"), value.BatchOf(value.Int(3), value.Double(1e200))))
		overflowed, _ := f.want(square, "9 null").Value.AsNumber()
		if math.IsNaN(overflowed) != options.LongPoll { // Only a packed frame tells an infinity from NaN.
			t.Errorf("an infinity arrived as %v", overflowed)
		}

		if _, err := f.admin.Subscribe(f.ctx, ref("nobody"), options); !errors.Is(err, fault.NotFound) || !strings.Contains(err.Error(), "main/nobody") {
			t.Errorf("an unknown terminal gave %v", err)
		}
	}
}

func TestARuntimeRestartIsAGapOfUnknownSize(t *testing.T) {
	t.Parallel()
	f := start(t, nil, "--set", "signal_feed.retain=main/echo/*")
	plain, polled, retained := f.subscribe(f.admin, ticker, overFeed), f.subscribe(f.admin, ticker, overPoll), f.subscribe(f.admin, echo, overFeed)
	f.emit(1)
	f.want(retained, "1")
	f.next(polled)

	f.must(f.admin.Manage().Restart(f.ctx))
	for s, want := range map[*client.Subscription]client.Gap{plain: client.Interrupted, polled: client.Restarted, retained: client.Restarted} {
		if gap := f.nextGap(s); gap.Gap != want || gap.Count != 0 {
			t.Errorf("got the gap %v of %d, want %v", gap.Gap, gap.Count, want)
		}
	}
	f.next(plain) // The services run again.
	f.next(polled)
	f.emit(1)
	f.want(retained, "2")
}

func TestARevokedTokenEndsItsSubscriptions(t *testing.T) {
	t.Parallel()
	const kept, revoked = "kept-0123456789abcdef", "revoked-0123456789abcdef"
	tokens := filepath.Join(moduletest.WriteProject(t, "", map[string]string{"tokens": kept + " admin\n" + revoked + " read main/ticker/*\n"}), "tokens")
	f := start(t, nil, "--token-file", tokens)
	viewer := f.connect(f.URL, client.Options{Token: revoked})
	var subscriptions []*client.Subscription
	for name, options := range transports {
		_, anonymous := f.admin.Subscribe(f.ctx, ticker, options)
		_, outside := viewer.Subscribe(f.ctx, echo, options)
		if !errors.Is(anonymous, fault.Unauthorized) || !errors.Is(outside, fault.Forbidden) {
			t.Errorf("%s: without a token: %v; outside its patterns: %v", name, anonymous, outside)
		}
		subscriptions = append(subscriptions, f.subscribe(viewer, ticker, options))
	}

	f.must(os.WriteFile(tokens, []byte(kept+" admin\n"), 0o600))
	f.Signal(syscall.SIGHUP)
	for _, s := range subscriptions {
		for _, err := range s.All(f.ctx) {
			if err != nil && !errors.Is(err, fault.Unauthorized) {
				t.Errorf("it ended with %v", err)
			}
		}
	}
}
