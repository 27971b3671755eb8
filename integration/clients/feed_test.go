package clients_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestFeedOptions(t *testing.T) {
	t.Parallel()
	f := start(t, nil)
	even := f.subscribe(f.admin, echo, client.SubscribeOptions{Where: "input % 2 == 0 && input < 7"})
	thinned := f.subscribe(f.admin, echo, client.SubscribeOptions{MaxHz: 2})
	f.emit(1000)
	f.want(even, "2 4 6")
	for seen := 1; f.next(thinned).Value.String() != "1000"; seen++ {
		if seen > 100 {
			t.Fatal("max_hz thins nothing")
		}
	}
	for want, options := range map[fault.Code]client.SubscribeOptions{client.NotRetained: {Replay: 1}, fault.BadRequest: {Where: "input >"}} {
		if _, err := f.admin.Subscribe(f.ctx, echo, options); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestSubscriptionsSpreadOverConnectionsUpToTheLimit(t *testing.T) {
	t.Parallel()
	f := start(t, nil, "--set", "signal_feed.max_connections=3")
	subscriptions := make([]*client.Subscription, 3*16)
	var group errgroup.Group
	for i := range subscriptions {
		group.Go(func() (err error) {
			subscriptions[i], err = f.admin.Subscribe(f.ctx, echo, overFeed)
			return err
		})
	}
	f.must(group.Wait())
	if _, err := f.admin.Subscribe(f.ctx, echo, overFeed); !errors.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), "max_connections") {
		t.Errorf("one too many gave %v", err)
	}

	f.Kill("signal_feed")
	for _, s := range subscriptions {
		f.want(s, "interrupted:0")
	}
	f.emit(2)
	for _, s := range subscriptions {
		f.want(s, "1 2")
	}
}

func TestAStalledConsumerIsToldWhatItLostAndCostsOthersNothing(t *testing.T) {
	t.Parallel()
	f := start(t, nil)
	stalled, other := f.subscribe(f.admin, echo, client.SubscribeOptions{QueueSignals: 100}), f.subscribe(f.admin, echo, overFeed)
	f.emit(3000)
	var theirs, its ledger
	for theirs.last < f.sent {
		f.must(theirs.add(f.next(other)))
	}
	moduletest.Eventually(t, "the pacer to see the full queue", func() bool { return f.admin.Pace() == client.Pause })
	for its.last < f.sent {
		f.must(its.add(f.next(stalled)))
	}
	if len(theirs.missing) > 0 || its.missing[client.Overflow] == 0 || its.last != f.sent {
		t.Errorf("the stalled one has %+v, and the other %+v", its, theirs)
	}
}

func TestTheFeedRestartsUnder200Clients(t *testing.T) {
	t.Parallel()
	const clients = 200
	f := start(t, nil, "--set", "signal_feed.max_connections=200")
	firstWaits := make(chan time.Duration, clients)
	var subscriptions []*client.Subscription
	for range clients {
		var first sync.Once
		c := f.connect(f.URL, client.Options{OnRetry: func(_ error, wait time.Duration) { first.Do(func() { firstWaits <- wait }) }})
		subscriptions = append(subscriptions, f.subscribe(c, echo, overFeed))
	}

	f.Kill("signal_feed")
	var waits []time.Duration
	for _, s := range subscriptions {
		f.want(s, "interrupted:0")
		waits = append(waits, <-firstWaits)
	}
	if slices.Sort(waits); waits[clients*3/4]-waits[clients/4] < 100*time.Millisecond {
		t.Errorf("the clients return together: %v", waits)
	}
	f.emit(1)
	moduletest.Eventually(t, "one tap", func() bool { return f.Metric("sighost_taps") == 1 })
	for _, s := range subscriptions {
		f.want(s, "1")
		s.Close()
	}
	moduletest.Eventually(t, "no tap", func() bool { return f.Metric("sighost_taps") == 0 })
}

func TestAClientThatIsCutOffGetsEachRetainedSignalOnce(t *testing.T) {
	t.Parallel()
	f := start(t, nil, "--set", "signal_feed.retain=main/echo/*")
	cuts := make(chan error, 1000)
	line := f.newLine(func(near io.Writer, far io.Reader) { _, _ = io.CopyN(near, far, 20_000) })
	c := f.connect(line.address, client.Options{OnRetry: func(cause error, _ time.Duration) { cuts <- cause }})
	s := f.subscribe(c, echo, client.SubscribeOptions{JSON: true}) // Packed frames would not reach the cut.
	f.emit(1)
	f.want(s, "1")
	stream := ledger{last: 1}
	for range 3 {
		for f.emit(300); stream.last < f.sent; {
			f.must(stream.add(f.next(s)))
		}
	}
	if len(stream.missing) > 0 || len(cuts) < 4 {
		t.Errorf("%d cuts left the gaps %v", len(cuts), stream.missing)
	}

	// What the feed no longer retains by the time that the client is back is counted.
	for f.emit(5000); stream.last < f.sent; {
		f.must(stream.add(f.next(s)))
	}
	if len(stream.missing) != 1 || stream.missing[client.Lost] == 0 {
		t.Errorf("the gaps are %v", stream.missing)
	}
}
