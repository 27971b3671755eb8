package moduletest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func (h *Host) terminal(path string) terminal.Ref {
	h.t.Helper()
	ref, err := terminal.Parse(path)
	if err != nil {
		h.t.Fatal(err)
	}
	return ref
}

// Inject delivers values at the input SERVICE/INSTANCE[/TERMINAL]. They travel as JSON, so bytes,
// non-finite doubles and invalid UTF-8 are refused.
func (h *Host) Inject(path string, values ...value.Value) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	if err := h.Manage().Inject(ctx, h.terminal(path), value.BatchOf(values...)); err != nil {
		h.t.Fatalf("cannot inject at %s: %v", path, err)
	}
}

// Watcher holds the signals of one terminal until the test asks for them.
type Watcher struct {
	t            testing.TB
	path         string
	subscription *client.Subscription
}

// Watch follows SERVICE/INSTANCE[/TERMINAL] over the feed, from now on: the output of that name, or
// else the input.
func (h *Host) Watch(path string) *Watcher {
	h.t.Helper()
	w, ref := &Watcher{t: h.t, path: path}, h.terminal(path)
	h.retry("cannot watch "+path, func(ctx context.Context) (err error) {
		w.subscription, err = h.Client().Subscribe(ctx, ref, client.SubscribeOptions{})
		if errors.Is(err, fault.NotFound) {
			w.subscription, err = h.Client().Subscribe(ctx, ref.With(terminal.In), client.SubscribeOptions{})
		}
		return err
	})
	return w
}

// Next waits for the next signal or gap.
func (w *Watcher) Next() (next client.Event) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var err error
	for next, err = range w.subscription.All(ctx) {
		break
	}
	if err != nil {
		w.t.Fatalf("no signal came from %s: %v", w.path, err)
	}
	return next
}

// Expect fails the test unless the values come next, in order and with no gap. Values are equal if
// their kind and their JSON are. It passes over inexact gaps, such as the one that a module's capsule
// emits whenever it is rebuilt; [Watcher.Next] shows those.
func (w *Watcher) Expect(values ...value.Value) {
	w.t.Helper()
	w.expect(values)
}

// ExpectAt is [Watcher.Expect] for values that have this time of their own, to the millisecond.
func (w *Watcher) ExpectAt(at time.Time, values ...value.Value) {
	w.t.Helper()
	for i, got := range w.expect(values) {
		if got.At != at.UnixMilli() {
			w.t.Fatalf("%s, signal %d of %d: got the own time %d, want %d (Unix milliseconds; 0 is none)", w.path, i+1, len(values), got.At, at.UnixMilli())
		}
	}
}

func (w *Watcher) expect(values []value.Value) (events []client.Event) {
	w.t.Helper()
	for i, want := range values {
		got := w.Next()
		for got.Inexact {
			got = w.Next()
		}
		switch {
		case got.Gap != client.NoGap:
			w.t.Fatalf("%s, signal %d of %d: got a gap (%s, count %d), want %.200s", w.path, i+1, len(values), got.Gap, got.Count, want)
		case got.Value.Kind() != want.Kind() || got.Value.String() != want.String():
			w.t.Fatalf("%s, signal %d of %d: got the %s %.200s, want the %s %.200s", w.path, i+1, len(values), got.Value.Kind(), got.Value, want.Kind(), want)
		}
		events = append(events, got)
	}
	return events
}

// Close ends the watch before the test does.
func (w *Watcher) Close() { w.subscription.Close() }
