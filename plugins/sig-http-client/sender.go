package main

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// awayTime is how much later than usual an answer may be before the server counts as away.
	awayTime = time.Second
	// fullBody is the size from which a request takes no more signals.
	fullBody = 128 << 10
	// maxReadAnswer is enough of an answer to quote, and to keep the connection after most.
	maxReadAnswer = 64 << 10
)

// finalStatuses say that a body will never be taken.
var finalStatuses = []int{
	http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity,
}

// sender makes the requests of one instance of http_out. The sink's sending goroutine owns it.
type sender struct {
	*client
	target  *target
	body    *bodyWriter
	method  string
	batch   int
	trouble *trouble

	away        atomic.Bool // an answer takes unusually long
	awayChanged wake.News

	size      int           // of the next batch: halved to find a signal that is refused, and doubled after a success
	usualTime time.Duration // that the last success took
	notBefore time.Time     // from a Retry-After
	blockage  blockage
	passedAt  time.Time // when a blockage was last given up
}

// result is how a request went.
type result struct {
	status int   // 0 without an answer
	err    error // nil for a success
}

func (r result) isFinal() bool { return slices.Contains(finalStatuses, r.status) }

func (c *client) newSender(p capsule.Properties) (*sender, error) {
	t, err := newTarget(p, c.secrets)
	if err != nil {
		return nil, err
	}
	body, err := newBodyWriter(p, t)
	if err != nil {
		return nil, err
	}
	batch := int(p.Int("batch"))
	s := &sender{client: c, target: t, body: body, method: p.String("method"), batch: batch, size: batch}
	return s, nil
}

func (s *sender) window() int {
	if s.blockage.tries > 0 {
		return math.MaxInt
	}
	return s.size
}

// send deals with the first items only, so that each success is confirmed before the next request.
func (s *sender) send(life context.Context, items []sink.Item) (outcomes []error) {
	for {
		batch := items[:min(len(items), s.size)]
		if !s.maySend(life, batch) {
			return nil
		}
		r, covered := s.nextRequest(batch)
		if covered[0] != nil {
			return covered
		}
		result := s.attempt(life, r)
		mayBeOneSignal := result.isFinal() || result.status == http.StatusInternalServerError
		if mayBeOneSignal {
			s.size = max(len(covered)/2, 1)
		}
		switch {
		case result.err == nil:
			s.size = min(s.size*2, s.batch)
			s.moveOn()
			return covered
		case result.isFinal() && len(covered) == 1:
			s.moveOn()
			return []error{result.err}
		case result.isFinal(): // Its first half is next.
		case life.Err() != nil:
			return nil
		default:
			s.trouble.begin(items[0].ID, result)
			if mayBeOneSignal && len(covered) > 1 {
				return nil
			}
			return s.getPast(life, items, r, result)
		}
	}
}

func (s *sender) maySend(life context.Context, items []sink.Item) bool {
	now := time.Now()
	hasExpired := func(item sink.Item) bool { return item.ExpiredAt(now) }
	return life.Err() == nil && !now.Before(s.notBefore) && !slices.ContainsFunc(items, hasExpired)
}

func (s *sender) moveOn() {
	s.blockage = blockage{}
	s.trouble.end()
}

// nextRequest puts the first items that have one address into a request. For each item that it has
// covered it returns nil, or why the templates do not fit it. If the first does not fit, it is the only one.
func (s *sender) nextRequest(items []sink.Item) (r request, covered []error) {
	r = request{method: s.method, contentType: s.body.contentType, maxAnswer: maxReadAnswer}
	var signal value.Signal
	env := expr.Env{
		Now:  func() time.Time { return time.Unix(0, signal.Time) },
		Time: func() time.Time { return time.Unix(0, cmp.Or(signal.At, signal.Time)) },
	}
	var address []byte
	for _, item := range items {
		signal = unpack(item)
		env.Input = signal.Value
		var err error
		address, err = s.target.appendAddress(address[:0], &env)
		if err == nil && r.address != nil && !bytes.Equal(address, r.address) {
			break
		}
		if err == nil {
			r.body, err = s.body.append(r.body, &env)
		}
		if err == nil && r.address == nil {
			r.address = bytes.Clone(address)
		}
		covered = append(covered, err)
		if r.address == nil || len(r.body) >= fullBody {
			break
		}
	}
	if s.batch == 1 {
		r.id = items[0].ID
	}
	if s.method == http.MethodGet {
		r.contentType, r.body = "", nil
	}
	return r, covered
}

func (s *sender) attempt(life context.Context, r request) result {
	began, markedAway := time.Now(), make(chan struct{})
	slow := time.AfterFunc(2*s.usualTime+awayTime, func() {
		s.setAway(true)
		close(markedAway)
	})
	a, err := s.do(life, s.target, r)
	inTime := slow.Stop()
	if !inTime {
		<-markedAway
		s.setAway(false)
	}

	switch {
	case a.ok(): // Even if the rest of the answer did not come.
		s.usualTime = time.Since(began)
		return result{status: a.status}
	case a.status == 0:
		return result{err: err}
	default:
		result := result{status: a.status, err: s.refusal(s.target, a)}
		if !result.isFinal() {
			s.notBefore = time.Now().Add(a.retryAfter())
		}
		return result
	}
}

func (s *sender) setAway(away bool) {
	s.away.Store(away)
	s.awayChanged.Announce()
}

func (s *sender) reachable() (up bool, changed <-chan struct{}) {
	changed = s.awayChanged.Next()
	return !s.away.Load(), changed
}
