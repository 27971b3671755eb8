package brokers_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sighost/sighost/sdk/moduletest"
)

// change is an alarm's signal. Its value is a reading of the cold store, or has none of these fields.
type change struct {
	Key       any
	State     bool
	Forgotten bool
	Value     struct{ N int }
}

// webhook takes alarms' changes, and leaves out the repeats.
type webhook struct {
	*httptest.Server
	t    *testing.T
	down atomic.Bool

	mu      sync.Mutex
	bodies  map[string]string // by Idempotency-Key
	changes []change
}

func newWebhook(t *testing.T) *webhook {
	w := &webhook{t: t, bodies: map[string]string{}}
	w.Server = httptest.NewServer(http.HandlerFunc(w.serve))
	t.Cleanup(w.Close)
	return w
}

func (w *webhook) serve(answer http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || w.down.Load() {
		answer.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	id := r.Header.Get("Idempotency-Key")
	if first, isRepeat := w.bodies[id]; isRepeat && id != "" {
		if first != string(body) {
			w.t.Errorf("the key %s stands for both %s and %s", id, first, body)
		}
		return
	}
	var c change
	if err := json.Unmarshal(body, &c); err != nil {
		w.t.Errorf("%.200s: %v", body, err)
	}
	w.bodies[id], w.changes = string(body), append(w.changes, c)
}

func (w *webhook) received() []change {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.changes)
}

// await waits until the last change is of that key and state, and returns them all.
func (w *webhook) await(key any, state bool) (all []change) {
	w.t.Helper()
	moduletest.Eventually(w.t, "a change at the webhook", func() bool {
		all = w.received()
		return len(all) > 0 && all[len(all)-1].Key == key && all[len(all)-1].State == state
	})
	return all
}

// hostFor starts a host with the modules for a broker, a webhook and the history.
func (w *webhook) hostFor(b *broker, options moduletest.Options) *host {
	w.t.Helper()
	if options.Modules == nil {
		options.Modules = []string{"mqtt", "http_client", "history"}
	}
	options.Args = append(b.flags("broker_queue=0"), "--param", "hook="+w.URL)
	return b.hostWith(options)
}
