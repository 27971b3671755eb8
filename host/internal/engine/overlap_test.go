package engine

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/state"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// In these tests a stop, a deletion or a reset comes while a commit or a send is under way.

// started returns a world whose log has been written once, so that a commit is one sync.
func started(t *testing.T, files map[string]string) *world {
	w := newWorld(t, 0, files)
	w.start()
	w.publish(1)
	time.Sleep(time.Minute)
	return w
}

func (w *world) slowDown(syncTime time.Duration) { w.disk.set(func() { w.disk.syncTime = syncTime }) }

func (w *world) syncs() (count int) {
	w.disk.set(func() { count = w.disk.syncs })
	return count
}

func TestANewRunAcknowledgesNothingThatTheLastHasYetToCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := started(t, coldStore)
		defer w.stop()
		w.slowDown(4900 * time.Millisecond)
		before := w.syncs()
		w.publish(10)
		time.Sleep(time.Millisecond)
		_, _ = w.host.Restart(t.Context(), "main")
		time.Sleep(800 * time.Millisecond)

		synced := w.syncs() > before
		w.change(func() {
			if synced || w.acked != 1 {
				t.Errorf("%d readings are acknowledged, and the sync is over: %v", w.acked, synced)
			}
		})
		w.slowDown(0)
		w.wantWell()
	})
}

// stall is an observer that keeps a service busy for a while.
type stall time.Duration

func (s stall) Observe(value.Value)      { time.Sleep(time.Duration(s)) }
func (s stall) ObserveBatch(value.Batch) { time.Sleep(time.Duration(s)) }

func TestAnInjectionThatAStopOvertakesWaitsForTheLastCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := started(t, map[string]string{"services/main.yaml": `
capsules:
  total: {type: accumulate, initial: 0, update: state + input}
`})
		defer w.stop()
		input := terminal.Ref{Service: "main", Instance: "total", Terminal: terminal.Default, Dir: terminal.In}
		w.host.Watch(input, []flow.Observer{stall(10 * time.Millisecond)})
		w.slowDown(time.Second)
		for range 50 { // Which of the two comes first is up to the scheduler.
			before := w.syncs()
			time.AfterFunc(time.Millisecond, func() { _, _ = w.host.Stop(t.Context(), "main") })
			err := w.host.Inject(t.Context(), input, value.BatchOf(value.Int(1)))
			if err != nil || w.syncs() == before {
				t.Fatalf("the answer is %v, after %d syncs", err, w.syncs()-before)
			}
			_, _ = w.host.Start(t.Context(), "main")
			time.Sleep(time.Minute)
		}
	})
}

func TestAServiceMayBeDeletedWhileItsImporterIsFarBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := started(t, map[string]string{
			"services/main.yaml":   "capsules:\n  readings: {type: relay}\n",
			"services/office.yaml": "capsules:\n  copy: {type: import, terminal: main/readings}\n",
		})
		defer w.stop()
		release := w.host.Graph("office").Hold()
		w.slowDown(time.Second)
		large := value.BatchOf(value.String(strings.Repeat("x", 1<<20)))
		for range 17 {
			_, _ = w.host.InjectPiece(t.Context(), terminal.Ref{Service: "main", Instance: "readings", Terminal: terminal.Default}, Piece{Values: large, MoreFollows: true})
		}
		if err := w.host.DeleteService(t.Context(), project.Edit{Name: "main"}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		release()
		time.Sleep(time.Minute)
		if status, _ := w.host.Status("office"); status.Totals.Emitted != 17 {
			t.Errorf("%d signals were imported", status.Totals.Emitted)
		}
	})
}

func TestWhatASinkFinishesDuringItsResetIsNotTakenForLaterSignals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := started(t, map[string]string{"services/main.yaml": `
capsules:
  readings: {type: broker_in}
  hook: {type: hook_out, from: readings}
`})
		defer func() { w.stop() }()
		w.change(func() { w.hookIsAway = true })
		w.publish(1)
		time.Sleep(time.Minute)

		time.AfterFunc(100*time.Millisecond, func() { w.publish(1) })
		if _, err := w.host.EditState(t.Context(), "main", "hook", flow.Edit{}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		w.crash()
		w.change(func() { w.hookIsAway = false })
		time.Sleep(time.Minute)
		w.change(func() {
			if !slices.Equal(w.hooked, []string{"1", "2", "3"}) {
				t.Errorf("the webhook got %v", w.hooked)
			}
		})
	})
}

// tally is a follower that counts what it gets, and confirms nothing.
type tally struct {
	historyStream
	signals int
}

func (s *tally) Send(message *pb.FollowEntries) error {
	for _, entry := range message.GetEntries() {
		signals, _ := value.ParseBatch(entry.GetSignals())
		s.act(func() { s.signals += signals.Len() })
	}
	return nil
}

func TestAFollowerGetsNoRepeatWhenItsLastStreamEndsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := started(t, coldStore)
		defer w.stop()
		follow := func() (*tally, context.CancelFunc) {
			ctx, end := context.WithCancel(t.Context())
			s := &tally{historyStream: historyStream{life: w.host, ctx: ctx, requests: make(chan *pb.FollowRequest, 1)}}
			s.requests <- &pb.FollowRequest{Outputs: []string{"main/readings/*"}}
			go func() { _ = w.host.hub.Follow("tally", nil, s) }()
			synctest.Wait()
			return s, end
		}
		_, endFirst := follow()
		second, endSecond := follow()
		defer endSecond()
		w.publish(1)
		time.Sleep(time.Minute)
		endFirst()
		w.publish(1)
		time.Sleep(time.Minute)
		w.change(func() {
			if second.signals != 2 {
				t.Errorf("it got %d signals of 2", second.signals)
			}
		})
	})
}

func TestStateIsStaleUntilWhatWasAnnouncedIsCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const marker = "services.ok"
		disk := newFlakyDisk(rand.New(rand.NewPCG(0, 0)))
		add := func(store *state.Store) {
			r := &state.Record{Urgent: true}
			r.Append(state.Key{Service: "main"}, "", value.BatchOf(value.Int(1)))
			store.Commit(r)
			synctest.Wait()
		}
		store, _ := state.NewStore(state.On(disk, hclog.NewNullLogger()))
		add(store)
		store.Close()
		_ = disk.Remove(marker)

		store, _ = state.NewStore(state.On(disk, hclog.NewNullLogger()))
		defer store.Close()
		disk.set(func() { disk.syncTime = time.Second })
		add(store)
		add(store) // It waits for the sync of the first.
		store.Announced()
		time.Sleep(1500 * time.Millisecond)
		if _, err := disk.ReadFile(marker); err == nil {
			t.Error("the marker is back before the announcement is durable")
		}
		time.Sleep(time.Minute)
		if _, err := disk.ReadFile(marker); err != nil {
			t.Error("the marker is not back:", err)
		}
	})
}
