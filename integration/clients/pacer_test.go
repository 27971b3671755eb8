package clients_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/moduletest"
)

const (
	plots      = 18
	heavyFrame = 10 // in periods of the source
)

// dashboard has one thread, like a browser's page: while it draws, no answer is handled and no
// poll is made.
type dashboard struct {
	*client.Client
	close func()

	thread    sync.RWMutex // Answers that are waiting all come before the next frame.
	frameCost atomic.Int64
	drawing   atomic.Bool
	frames    atomic.Int64
	lost      atomic.Uint64
	newest    [plots]atomic.Int64
}

// openDashboard takes the time from periods, which counts the source's signals.
func (f *fixture) openDashboard(paced bool, periods *atomic.Int64) *dashboard {
	ctx, stop := context.WithCancel(f.ctx)
	var running sync.WaitGroup
	d := &dashboard{Client: f.connect(f.URL, client.Options{}), close: func() {
		stop()
		running.Wait()
	}}
	d.frameCost.Store(heavyFrame)
	f.t.Cleanup(d.close)
	for i := range plots {
		s := f.subscribe(d.Client, ref(fmt.Sprint("plot", i)), overPoll)
		running.Go(func() {
			if err := d.plot(ctx, s, &d.newest[i]); !errors.Is(err, context.Canceled) {
				f.t.Error(err)
			}
		})
	}
	render := func() {
		d.thread.Lock()
		defer d.thread.Unlock()
		d.drawing.Store(true)
		for end := periods.Load() + d.frameCost.Load(); periods.Load() < end && ctx.Err() == nil; {
			time.Sleep(period / 10)
		}
		d.drawing.Store(false)
		d.frames.Add(1)
	}
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			if paced {
				d.Draw(render)
			} else {
				render()
			}
		}
	})
	return d
}

func (d *dashboard) plot(ctx context.Context, s *client.Subscription, newest *atomic.Int64) error {
	var stream ledger
	for event, err := range s.All(ctx) {
		if err = cmp.Or(err, stream.add(event)); err != nil {
			return err
		}
		d.thread.RLock()
		d.lost.Add(event.Count)
		newest.Store(stream.last)
		d.thread.RUnlock()
	}
	return nil
}

// reached returns the newest signal that every plot has.
func (d *dashboard) reached() int64 {
	least := int64(math.MaxInt64)
	for i := range d.newest {
		least = min(least, d.newest[i].Load())
	}
	return least
}

// 18 terminals at 20 Hz make 360 messages a second. On a machine too busy for that, the source and the
// frames slow down together, so that a free thread can always fetch two signals in a period.
func TestThePacerKeepsADashboardFromLosingSignals(t *testing.T) {
	relays := map[string]string{}
	for i := range plots {
		relays[fmt.Sprint("plot", i)] = `{"type":"relay"}`
	}
	f := start(t, relays)
	var periods atomic.Int64
	paced, unpaced := f.openDashboard(true, &periods), f.openDashboard(false, &periods)
	began, turns := time.Now(), time.Tick(period)
	publishUntil := func(what string, condition func() bool) {
		for limit := f.sent + 400; !condition(); <-turns {
			if f.sent == limit {
				t.Fatalf("gave up waiting for %s", what)
			}
			due := min(paced.reached()+2, f.sent+1)
			f.emit(1)
			periods.Add(1)
			moduletest.Eventually(t, "a free thread to fetch", func() bool { return paced.drawing.Load() || paced.reached() >= due })
		}
	}

	publishUntil("the dashboard without the pacer to lose signals", func() bool { return unpaced.lost.Load() > 0 })
	unpaced.close()
	firstLoss := f.sent
	publishUntil("the paced one to get past that point", func() bool { return paced.reached() >= firstLoss+2*heavyFrame })
	heavyFrames := paced.frames.Load()

	paced.frameCost.Store(0)
	publishUntil("drawing to resume", func() bool { return paced.Pace() == client.Normal && paced.frames.Load() >= heavyFrames+20 })
	t.Logf("%.0f messages a second; without the pacer, loss after %d signals", float64(plots*f.sent)/time.Since(began).Seconds(), firstLoss)
	if lost := paced.lost.Load(); lost > 0 || heavyFrames < 4 {
		t.Errorf("with the pacer %d signals were lost, and %d heavy frames drawn", lost, heavyFrames)
	}
}
