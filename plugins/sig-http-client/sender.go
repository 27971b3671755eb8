package main

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// awayTime is how long a request may be unanswered before the backlog stops holding the sources.
	awayTime = time.Second
	// maxRetryAfter keeps a mistaken header from silencing alarms for days.
	maxRetryAfter = 10 * time.Minute
	// maxReadAnswer is enough of an answer to quote, and to keep the connection after most.
	maxReadAnswer = 64 << 10
)

// sender makes the requests of one instance of http_out. The sink's sending goroutine owns it.
type sender struct {
	*client
	ctx       capsule.Context
	target    *target
	body      *bodyWriter
	method    string
	batch     int
	answering flag

	notBefore time.Time // from a Retry-After

	mu        sync.Mutex // against leaveAtEnd
	inTrouble bool
	ended     bool
}

func (c *client) newSender(p capsule.Properties) (*sender, error) {
	t, err := newTarget(p, c.secrets)
	if err != nil {
		return nil, err
	}
	body, err := newBodyWriter(p, t)
	if err != nil {
		return nil, err
	}
	s := &sender{client: c, target: t, body: body, method: p.String("method"), batch: int(p.Int("batch"))}
	s.answering.set(true)
	return s, nil
}

// send stops at the first request that is to be tried again, so that the order holds.
func (s *sender) send(life context.Context, items []sink.Item) (outcomes []error) {
	for len(outcomes) < len(items) && life.Err() == nil && !time.Now().Before(s.notBefore) {
		r, covered := s.nextRequest(items[len(outcomes):])
		var refusal error
		if r.address != nil {
			var retry bool
			retry, refusal = s.attempt(life, r)
			if retry {
				break
			}
		}
		for _, unfit := range covered {
			if unfit == nil {
				unfit = refusal
			}
			outcomes = append(outcomes, unfit)
		}
	}
	return outcomes
}

// nextRequest puts the first items that have one address into a request. For each item that it has
// covered it returns nil, or why the templates do not fit it. If none fits, the request has no address.
func (s *sender) nextRequest(items []sink.Item) (r request, covered []error) {
	r = request{method: s.method, contentType: s.body.contentType, maxAnswer: maxReadAnswer}
	var signal value.Signal
	env := expr.Env{
		Now:  func() time.Time { return time.Unix(0, signal.Time) },
		Time: func() time.Time { return time.Unix(0, cmp.Or(signal.At, signal.Time)) },
	}
	var address []byte
	for _, item := range items[:min(len(items), s.batch)] {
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
	}
	if s.batch == 1 {
		r.id = items[0].ID
	}
	if s.method == http.MethodGet {
		r.contentType, r.body = "", nil
	}
	return r, covered
}

func (s *sender) attempt(life context.Context, r request) (retry bool, refusal error) {
	markedAway := make(chan struct{})
	slow := time.AfterFunc(awayTime, func() {
		s.answering.set(false)
		close(markedAway)
	})
	a, err := s.do(life, s.target, r)
	inTime := slow.Stop()
	if !inTime {
		<-markedAway
		s.answering.set(true)
	}

	switch {
	case a.ok(): // Even if the rest of the answer did not come.
		s.setTrouble(nil)
		return false, nil
	case err != nil:
	case a.status/100 == 5 || a.status == http.StatusTooManyRequests || a.status == http.StatusRequestTimeout:
		s.notBefore = time.Now().Add(retryAfter(a.header.Get("Retry-After")))
		err = s.refusal(s.target, a)
	default:
		s.setTrouble(nil)
		return false, s.refusal(s.target, a)
	}
	if life.Err() == nil {
		s.setTrouble(err)
	}
	return true, nil
}

// retryAfter reads that header, which holds seconds or a date.
func retryAfter(header string) time.Duration {
	seconds, err := strconv.ParseUint(header, 10, 31)
	if err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	date, err := http.ParseTime(header)
	if err != nil {
		return 0
	}
	return min(time.Until(date), maxRetryAfter)
}

// setTrouble logs when retries begin and when they end.
func (s *sender) setTrouble(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended || s.inTrouble == (reason != nil) {
		return
	}
	s.inTrouble = reason != nil
	if s.inTrouble {
		s.retrying.Add(1)
		s.ctx.Log().Warn("a request failed; its signals are kept, and it is tried again", "reason", reason)
	} else {
		s.retrying.Add(-1)
		s.ctx.Log().Info("the server takes requests again")
	}
}

// leaveAtEnd takes an instance that ends in trouble out of the module's count.
func (s *sender) leaveAtEnd(life context.Context) {
	<-life.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	if s.inTrouble {
		s.retrying.Add(-1)
	}
}
