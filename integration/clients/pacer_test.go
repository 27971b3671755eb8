package clients_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/moduletest"
)

const (
	plots     = 18
	heavy     = 500 * time.Millisecond
	capacity  = 100
	plotRate  = `{"type":"simulator","attr_value":{"start":1,"end":1000000,"interval_ms":50}}`
	frameTick = 2 * time.Millisecond
)

// dashboard has one thread, like a browser's page: while it draws, no answer is handled and no
// poll is made.
type dashboard struct {
	*client.Client
	thread sync.RWMutex // Answers that are waiting all come before the next frame.
	cost   atomic.Int64
	frames atomic.Int64
	lost   atomic.Uint64
	seen   [plots]atomic.Int64 // how many signals each plot has had
	close  func()
}

func (f *fixture) openDashboard(paced bool) *dashboard {
	d := &dashboard{Client: f.connect(f.URL, client.Options{})}
	d.cost.Store(int64(heavy))
	ctx, stop := context.WithCancel(f.ctx)
	var running sync.WaitGroup
	d.close = func() {
		stop()
		running.Wait()
	}
	f.t.Cleanup(d.close)
	for i := range plots {
		s := f.subscribe(d.Client, ref(fmt.Sprint("plot", i)), overPoll)
		running.Go(func() {
			var stream ledger
			for event, err := range s.All(ctx) {
				if err == nil {
					err = stream.add(event)
				}
				if err != nil && !errors.Is(err, context.Canceled) {
					f.t.Error(err)
				}
				d.thread.RLock()
				d.lost.Add(event.Count)
				d.seen[i].Add(1)
				d.thread.RUnlock()
			}
		})
	}
	running.Go(func() {
		for ctx.Err() == nil {
			if paced {
				d.Draw(d.render)
			} else {
				d.render()
			}
			time.Sleep(frameTick)
		}
	})
	return d
}

func (d *dashboard) render() {
	d.thread.Lock()
	defer d.thread.Unlock()
	time.Sleep(time.Duration(d.cost.Load()))
	d.frames.Add(1)
}

func (d *dashboard) everyPlotHas(signals int64) bool {
	for i := range d.seen {
		if d.seen[i].Load() < signals {
			return false
		}
	}
	return true
}

// 18 terminals at 20 Hz make 360 messages a second.
func TestThePacerKeepsADashboardFromLosingSignals(t *testing.T) {
	sources := map[string]string{}
	for i := range plots {
		sources[fmt.Sprint("plot", i)] = plotRate
	}
	f := start(t, sources)
	paced, unpaced := f.openDashboard(true), f.openDashboard(false)

	moduletest.Eventually(t, "the dashboard without the pacer to lose signals", func() bool { return unpaced.lost.Load() > 0 })
	unpaced.close()
	moduletest.Eventually(t, "the paced dashboard to get well past that point", func() bool { return paced.everyPlotHas(2 * capacity) })

	paced.cost.Store(int64(time.Millisecond))
	moduletest.Eventually(t, "the pace to be normal again", func() bool { return paced.Pace() == client.Normal })
	resumed := paced.frames.Load() + 20
	moduletest.Eventually(t, "drawing to resume", func() bool { return paced.frames.Load() >= resumed })
	if lost := paced.lost.Load(); lost > 0 {
		t.Errorf("with the pacer %d signals were lost", lost)
	}
}
