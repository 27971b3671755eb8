package main

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/plugins/internal/opencmw"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
)

// In the form that net/http keeps them in.
const (
	capacityHeader  = "X-Sig-Long-Polling-Capacity"
	epochHeader     = "X-Sig-Long-Polling-Epoch"
	exactFromHeader = "X-Sig-Long-Polling-Exact-From"
	timestampHeader = "X-Timestamp"
)

// How long caches may keep an answer.
const (
	messageLifetime = "max-age=60, immutable"
	stateLifetime   = "max-age=1"
)

var errStopping = fault.New(fault.Unavailable, "long_poll is stopping; ask again")

// handler answers /signals/.
type handler struct {
	*settings
	topics  *topics
	sending *sending
	// life ends when the module stops.
	life context.Context

	held                                            atomic.Int64
	requests, messages, states, redirects, timeouts *atomic.Uint64
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.requests.Add(1)
	err := h.serve(r.Context(), w, r)
	if err != nil {
		opencmw.PrepareError(h.life, w.Header(), r.URL, fault.From(err).Code)
		fault.Write(w, err)
	}
}

func (h *handler) serve(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	q, err := parseRequest(r.URL.Path, r.URL.RawQuery)
	if err != nil {
		return err
	}
	// The host has checked only the caller who opened the topic.
	if err := access.CallerOf(ctx).RequireTerminal(q.ref); err != nil {
		return err
	}
	t, err := h.topics.acquire(ctx, q.ref)
	if err != nil {
		return err
	}
	defer h.topics.release(t)
	w.Header()[epochHeader] = decimal(t.epoch)

	var result outcome
	switch q.word {
	case opencmw.State:
		return h.writeState(ctx, w, t.state())
	case opencmw.Next:
		result = t.next()
	case opencmw.Last:
		result = t.last()
	default:
		result, err = h.poll(ctx, w.Header(), t.topic, q.index)
		if err != nil {
			return err
		}
	}
	if result.message != nil {
		return h.writeMessage(ctx, w, q, t.topic, result)
	}
	h.redirects.Add(1)
	w.Header().Set("Location", q.location(result.redirect))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusFound)
	return nil
}

// poll returns a message or a redirect, and holds the request until there is one.
func (h *handler) poll(ctx context.Context, answer http.Header, t *topic, index int64) (outcome, error) {
	result, err := t.poll(index, nil)
	if result.promise == nil {
		return result, err
	}
	held := h.held.Add(1)
	defer h.held.Add(-1)
	if held > int64(h.maxHeld) {
		return outcome{}, fault.New(fault.Unavailable, "%d polls are waiting, which is the limit; raise long_poll.max_held", h.maxHeld)
	}
	timer := time.NewTimer(h.hold)
	defer timer.Stop()
	select {
	case <-result.promise.settled:
		return t.poll(index, result.promise.message)
	case <-t.closed:
		if result.promise.isSettled() { // The terminal's last signal came just before.
			return t.poll(index, result.promise.message)
		}
		return outcome{}, errGone
	case <-timer.C:
		h.timeouts.Add(1)
		// After a 504 with this header, OpenCMW's native client asks for the same index again.
		answer.Set(opencmw.IndexHeader, strconv.FormatInt(index, 10))
		return outcome{}, fault.New(fault.Timeout, "the message %d was not published within %v; ask again", index, h.hold)
	case <-h.life.Done():
		return outcome{}, errStopping
	case <-ctx.Done():
		return outcome{}, ctx.Err()
	}
}

func (h *handler) writeState(ctx context.Context, w http.ResponseWriter, s state) error {
	body, err := json.Marshal(s)
	if err == nil {
		h.states.Add(1)
		h.writeCacheable(ctx, w, stateLifetime, body)
	}
	return err
}

func (h *handler) writeMessage(ctx context.Context, w http.ResponseWriter, q request, t *topic, result outcome) error {
	m := result.message
	err := h.sending.begin(m)
	defer h.sending.end(m)
	if err != nil {
		return err
	}
	h.messages.Add(1)
	header := w.Header()
	header[opencmw.IndexHeader] = decimal(m.index)
	header[opencmw.LastIndexHeader] = decimal(result.newest)
	header[capacityHeader] = decimal(int64(h.buffer.Signals))
	header[timestampHeader] = decimal(m.time)
	if m.exactFrom > t.epoch {
		header[exactFromHeader] = decimal(m.exactFrom)
	}
	q.query.NameTopic(header, q.path)
	h.writeCacheable(ctx, w, messageLifetime, m.body)
	return nil
}

func (h *handler) writeCacheable(ctx context.Context, w http.ResponseWriter, lifetime string, body []byte) {
	header, audience := w.Header(), "public, "
	usedToken := access.CallerOf(ctx).Credential != ""
	if usedToken && h.sharedCache {
		header["Vary"] = []string{"Authorization"}
	} else if usedToken {
		audience = "private, "
	}
	header["Cache-Control"] = []string{audience + lifetime}
	header["Content-Type"] = []string{"application/json"}
	header["Content-Length"] = decimal(int64(len(body)))
	_, _ = w.Write(body) // The client has gone; there is nobody to tell.
}

func decimal(n int64) []string { return []string{strconv.FormatInt(n, 10)} }
