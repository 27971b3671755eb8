package clients_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/proxies"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/moduletest"
)

// fallBehind returns a subscription that has read the signal 1, once the module has 111 more for it.
func (f *fixture) fallBehind(c *client.Client) *client.Subscription {
	f.t.Helper()
	s := f.subscribe(c, echo, overPoll)
	f.emit(1)
	f.want(s, "1")
	next := func() int64 {
		state := rig.Do(f.t, http.MethodGet, f.URL+"/signals/"+echo.String()+"?dir=out&LongPollingIdx=State", "")
		return rig.Decode[struct{ Next int64 }](f.t, state).Next
	}
	want := next() + 111
	f.emit(111)
	moduletest.Eventually(f.t, "the signals to be buffered", func() bool { return next() == want })
	return s
}

func TestAnExpiredIndexCosts11(t *testing.T) {
	t.Parallel()
	f := start(t, nil)
	s := f.fallBehind(f.admin)
	if oldest := f.want(s, "lost:11 13"); oldest.Backlog != 99 || oldest.Capacity != 100 {
		t.Errorf("the backlog is %d of %d", oldest.Backlog, oldest.Capacity)
	}
	f.want(f.subscribe(f.admin, echo, client.SubscribeOptions{LongPoll: true, Replay: 500}), "13 14")
}

func TestAnExpiredIndexCosts111WhenSentPastTheNewest(t *testing.T) {
	t.Parallel()
	f := start(t, nil, "--set", "long_poll.expired=next")
	host, err := url.Parse(f.URL)
	f.must(err)
	redirects := make(chan struct{}, 10)
	relay := httputil.NewSingleHostReverseProxy(host)
	relay.ModifyResponse = func(r *http.Response) error {
		if r.StatusCode == http.StatusFound && r.Request.URL.Query().Get("LongPollingIdx") != "Next" {
			redirects <- struct{}{}
		}
		return nil
	}
	watched := httptest.NewServer(relay)
	t.Cleanup(watched.Close)
	s := f.fallBehind(f.connect(watched.URL, client.Options{}))
	go func() {
		select {
		case <-redirects:
			_, _ = f.admin.Send(f.ctx, echo, strings.NewReader("113"))
		case <-f.ctx.Done():
		}
	}()
	f.want(s, "lost:111 113")
}

// A source publishes at 20 Hz, and a quick client fetches each message before the next, so the proxy
// keeps every one with a header that says "no backlog". Two slow clients take every fifth turn.
func TestBehindACacheASlowClientLearnsThatItIsBehind(t *testing.T) {
	t.Parallel()
	for _, proxy := range proxies.Names {
		t.Run(proxy, func(t *testing.T) {
			t.Parallel()
			const threeSeconds, nearlyFull = 60, 90
			f := start(t, nil)
			cached := proxies.Start(t, proxy, f.URL)
			informed, blind := f.connect(cached, client.Options{}), f.connect(cached, client.Options{})
			quick := f.subscribe(f.connect(cached, client.Options{}), echo, client.SubscribeOptions{LongPoll: true, NoState: true})
			withState := f.subscribe(informed, echo, overPoll)
			withoutState := f.subscribe(blind, echo, client.SubscribeOptions{LongPoll: true, NoState: true})

			var received, worstError int64
			var warnedByState, warnedByAge, warnedByRate bool
			for f.sent-received < nearlyFull {
				turn := time.After(period)
				f.emit(1)
				f.want(quick, fmt.Sprint(f.sent))
				if <-turn; f.sent%5 != 0 {
					continue
				}
				received++
				missed := f.sent - received - int64(f.want(withState, fmt.Sprint(received)).Backlog)
				if worstError = max(worstError, missed); missed < 0 || missed > threeSeconds {
					t.Fatalf("the backlog is %d, and the estimate is %d short of it", f.sent-received, missed)
				}
				if told := f.want(withoutState, fmt.Sprint(received)).Backlog; told != 0 {
					t.Fatalf("a header told of a backlog of %d, so this proves nothing", told)
				}
				reading, raised := withoutState.Reading(), blind.Pace() != client.Normal
				warnedByState = warnedByState || informed.Pace() != client.Normal
				warnedByAge = warnedByAge || (raised && reading.Lag >= time.Second)
				warnedByRate = warnedByRate || (raised && reading.Slow)
			}
			t.Logf("with State the estimate was at most %d short", worstError)
			if !warnedByState || !warnedByAge || !warnedByRate {
				t.Errorf("the pace rose with State: %v; without it, by age: %v, and by rate: %v", warnedByState, warnedByAge, warnedByRate)
			}
		})
	}
}

func TestAConsumerThatCannotKeepUpSkipsAndSaysHowMany(t *testing.T) {
	t.Parallel()
	f := start(t, nil)
	s := f.subscribe(f.admin, echo, client.SubscribeOptions{LongPoll: true, SkipWhenHopeless: true})
	f.emit(1)
	f.want(s, "1")
	stream := ledger{last: 1}
	for skips := 0; skips < 2; {
		f.emit(3)
		time.Sleep(period) // The consumer's work on one signal.
		event := f.next(s)
		if f.must(stream.add(event)); event.Gap != client.NoGap {
			skips++
			f.must(stream.add(f.next(s)))
		}
	}
	if len(stream.missing) != 1 || stream.missing[client.Skipped] == 0 {
		t.Errorf("the gaps are %v", stream.missing)
	}
}
