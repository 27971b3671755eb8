package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

const (
	indexParameter  = "LongPollingIdx"
	indexHeader     = "X-Opencmw-Long-Polling-Idx"
	lastHeader      = "X-Opencmw-Long-Polling-Last-Idx"
	capacityHeader  = "X-Sig-Long-Polling-Capacity"
	epochHeader     = "X-Sig-Long-Polling-Epoch"
	exactFromHeader = "X-Sig-Long-Polling-Exact-From"

	// pollTimeout is well above the server's hold, after which it answers 504.
	pollTimeout  = 2 * time.Minute
	maxRedirects = 20
)

// poller is a subscription by long polling. It fetches one message for each call of next, on the
// consumer's goroutine: the server's buffer is its queue.
type poller struct {
	client  *Client
	life    context.Context
	end     context.CancelCauseFunc
	path    string // up to the index
	options SubscribeOptions
	retrier retrier

	target   string // the index to ask for, or a word that the server resolves
	skipping bool
	events   []Event

	mu       sync.Mutex
	position pollPosition // written only by the consumer's goroutine
	gauge    gauge
	learning bool // a request for State is under way
}

func (c *Client) poll(life context.Context, end context.CancelCauseFunc, ref terminal.Ref, options SubscribeOptions) (eventStream, error) {
	if options.Where != "" || options.MaxHz > 0 {
		return nil, fault.New(fault.BadRequest, "long polling cannot filter by a condition or a rate, since all clients share its answers; use the feed")
	}
	p := &poller{
		client: c, life: life, end: end, options: options,
		path: "/signals/" + ref.String() + "?dir=" + string(ref.Dir) + "&" + indexParameter + "=",
	}
	a, err := p.get(life, "Next", c.timeout)
	if err != nil {
		return nil, err
	}
	next, ok := a.redirect()
	if !ok {
		refusal := a.refusal()
		return nil, fault.New(refusal.Code, "cannot poll %s: %s", ref, refusal.Message)
	}
	if options.After == 0 {
		p.position.epoch = a.number(epochHeader)
	}
	switch {
	case options.After >= next:
		return nil, fault.New(fault.BadRequest, "cannot poll %s after %d: its next index is %d", ref, options.After, next)
	case options.After > 0:
		p.position.next = options.After + 1
		p.aim(p.position.next)
	case options.Replay > 0:
		// What expires before it is fetched is no loss, so the position stays open.
		state, err := p.state()
		if err != nil {
			return nil, err
		}
		p.aim(max(next-int64(options.Replay), cmp.Or(state.First, state.Next)))
	default:
		p.position.next = next
		p.aim(next)
	}
	return p, nil
}

func (p *poller) aim(index int64) { p.target = strconv.FormatInt(index, 10) }

func (p *poller) get(ctx context.Context, target string, timeout time.Duration) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return p.client.request(ctx, http.MethodGet, p.path+target, nil)
}

// number returns the value of a header, or 0 if there is none.
func (a answer) number(header string) int64 {
	n, _ := strconv.ParseInt(a.header.Get(header), 10, 64)
	return n
}

// redirect returns the index that a redirect names. Nothing else of it is followed, so a token goes to no other place.
func (a answer) redirect() (index int64, ok bool) {
	location, err := url.Parse(a.header.Get("Location"))
	if a.status != http.StatusFound || err != nil {
		return 0, false
	}
	index, err = strconv.ParseInt(location.Query().Get(indexParameter), 10, 64)
	return index, err == nil
}

func (p *poller) next(caller context.Context) ([]Event, error) {
	ctx, cancel := context.WithCancelCause(caller)
	defer cancel(nil)
	defer context.AfterFunc(p.life, func() { cancel(context.Cause(p.life)) })()
	if p.options.SkipWhenHopeless && !p.skipping && p.read().Hopeless {
		p.target = "Last"
		p.skipping = true
	}
	for p.life.Err() == nil {
		err := p.fetch(ctx)
		switch {
		case err == nil:
			p.retrier.reset()
			return p.events, nil
		case isFinal(err):
			p.end(err)
		default:
			err = p.retrier.wait(ctx, err, p.client.onRetry)
			if err != nil {
				return nil, err
			}
		}
	}
	return nil, context.Cause(p.life)
}

// fetch polls until it has events, or fails.
func (p *poller) fetch(ctx context.Context) error {
	began := now()
	for redirects := 0; redirects < maxRedirects; {
		a, err := p.get(ctx, p.target, pollTimeout)
		if err != nil {
			return err
		}
		index, redirected := a.redirect()
		switch {
		case a.status == http.StatusOK:
			return p.receive(a, began)
		case redirected:
			redirects++
			if p.skipping {
				p.aim(max(index, p.position.next)) // The newest may be the one that the consumer has.
				continue
			}
			p.aim(index)
			p.enter(a.number(epochHeader))
			if len(p.events) > 0 {
				return nil
			}
		case a.status == http.StatusGatewayTimeout && a.header.Get(indexHeader) != "":
			// The hold is over. Without the header it is a proxy's, which may come at once, again and again.
			redirects = 0
			p.retrier.reset()
		case a.status == http.StatusBadRequest:
			p.target = "Next" // The index is far ahead of a host that restarted with its clock set back.
			fallthrough
		default:
			return a.refusal()
		}
	}
	return errors.New("the server keeps redirecting")
}

// enter puts a gap in events if a redirect shows a new run, so that a restart is reported before the
// terminal's next signal.
func (p *poller) enter(epoch int64) {
	p.events = p.events[:0]
	if epoch == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.events = p.position.enter(p.events, epoch)
	if len(p.events) > 0 {
		p.gauge = gauge{}
	}
}

func (p *poller) receive(a answer, began float64) error {
	m, err := parseMessage(a.body)
	if err != nil {
		return err
	}
	if m.Index <= 0 {
		return fmt.Errorf("the server sent a message without an index: %.100q", a.body)
	}
	place := polled{index: m.Index, epoch: a.number(epochHeader), dropped: m.Dropped, inexact: m.inexact(), exactFrom: a.number(exactFromHeader)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.events = p.position.advance(p.events[:0], place, p.skipping)
	p.aim(p.position.next)
	p.skipping = false
	if len(p.events) > 0 && p.events[0].Gap == Restarted {
		p.gauge = gauge{}
	}
	at, event := now(), m.signal()
	event.Capacity = int(a.number(capacityHeader))
	p.gauge.observe(arrival{sample{at, float64(m.Time), m.Index}, a.number(lastHeader), event.Capacity, at - began})
	event.Backlog = p.gauge.read(at).Backlog
	p.events = append(p.events, event)
	if p.options.NoState || p.learning {
		return nil
	}
	due := p.gauge.askState(at)
	if due {
		err := p.client.spawn(p.learnState)
		p.learning = err == nil
	}
	return nil
}

// pollState is the answer to State, which a cache may have kept. An empty buffer has 0 for First and Last.
type pollState struct{ First, Last, Next, Epoch int64 }

func (p *poller) state() (state pollState, err error) {
	a, err := p.get(p.life, "State", p.client.timeout)
	if err != nil {
		return state, err
	}
	err = json.Unmarshal(a.body, &state)
	if err != nil || a.status != http.StatusOK {
		return state, a.refusal()
	}
	return state, nil
}

// learnState runs beside the polls, which must not wait for it. A failure leaves the estimate as it is.
func (p *poller) learnState() {
	state, err := p.state()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.learning = false
	if err == nil && state.Epoch == p.position.epoch {
		p.gauge.learn(state.Last)
	}
}

func (p *poller) read() Reading {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.gauge.read(now())
}
