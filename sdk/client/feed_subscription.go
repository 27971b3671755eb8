package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

const (
	tooMany fault.Code = "too_many"
	// maxWhereSize keeps a command within the feed's 4096 bytes, past which it would close a
	// connection that others share.
	maxWhereSize = 3600
)

type feedCommand struct {
	Op       string       `json:"op"`
	ID       string       `json:"id"`
	Service  string       `json:"service,omitempty"`
	Instance string       `json:"instance,omitempty"`
	Terminal string       `json:"terminal,omitempty"`
	Format   string       `json:"format,omitempty"`
	At       bool         `json:"at,omitempty"`
	Announce bool         `json:"announce,omitempty"`
	Dir      terminal.Dir `json:"dir,omitempty"`
	Where    string       `json:"where,omitempty"`
	MaxHz    float64      `json:"max_hz,omitempty"`
	Replay   *int         `json:"replay,omitempty"`
	After    int64        `json:"after,omitempty"`
}

func (c feedCommand) encode() []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(c) // Strings and finite numbers cannot fail.
	return bytes.TrimSpace(text.Bytes())
}

// feedSubscription keeps one subscription alive across connections.
type feedSubscription struct {
	*queue
	pool    *feedPool
	life    context.Context
	ref     terminal.Ref
	options SubscribeOptions

	// The queue's lock guards the position, which the readers of successive connections move.
	position position
}

func (p *feedPool) subscribe(life context.Context, end context.CancelCauseFunc, ref terminal.Ref, options SubscribeOptions) (eventStream, error) {
	if size := len(feedCommand{Where: options.Where}.encode()); size > maxWhereSize {
		return nil, fault.New(fault.BadRequest, "the condition takes about %d bytes; the limit is %d", size, maxWhereSize)
	}
	s := &feedSubscription{queue: newQueue(options.QueueSignals, options.QueueBytes), pool: p, life: life, ref: ref, options: options}
	if ref.IsPattern() {
		s.position = newPatternPosition(options.Where != "")
	} else {
		s.position = &feedPosition{after: options.After}
	}
	place, err := s.attach(options.Replay > 0 || options.After > 0)
	if err != nil {
		return nil, err
	}
	return s, p.client.spawn(func() {
		err := s.maintain(place)
		end(err)
		s.fail(err)
	})
}

// maintain subscribes again whenever the connection is lost, and returns why it stopped for good.
func (s *feedSubscription) maintain(place *seat) error {
	for {
		select {
		case <-s.life.Done():
			s.detach(place)
			return context.Cause(s.life)
		case <-place.connection.gone:
		}
		var err error
		place, err = s.reattach(context.Cause(place.connection.life))
		if err != nil {
			return err
		}
	}
}

// reattach tries until it has a seat, or an error that is final.
func (s *feedSubscription) reattach(cause error) (*seat, error) {
	for !isFinal(cause) {
		err := s.pool.retrier.wait(s.life, cause, s.pool.client.onRetry)
		if err != nil {
			return nil, err
		}
		var place *seat
		place, cause = s.attach(false)
		if cause == nil {
			s.pool.retrier.reset()
			return place, nil
		}
	}
	return nil, cause
}

// attach subscribes on a connection that has room. It always asks for indices, so as to resume
// later, and unless it needsHistory goes without them if the terminal is not retained.
func (s *feedSubscription) attach(needsHistory bool) (*seat, error) {
	retained := true
	for {
		place, err := s.pool.seat(s)
		if err != nil {
			return nil, err
		}
		reply, err := place.connection.ask(s.life, place, s.command(place.id, retained))
		if reply.Error == NotRetained && !needsHistory {
			retained = false
			reply, err = place.connection.ask(s.life, place, s.command(place.id, retained))
		}
		switch {
		case err != nil:
			s.detach(place)
			return nil, err
		case reply.Op == "subscribed":
			return place, nil
		}
		full := reply.Error == tooMany
		s.pool.leave(place, full)
		if !full {
			return nil, s.refusal(reply)
		}
	}
}

func (s *feedSubscription) detach(place *seat) {
	select {
	case <-place.connection.opened:
		place.connection.send(feedCommand{Op: "unsubscribe", ID: place.id})
	default:
	}
	s.pool.leave(place, false)
}

func (s *feedSubscription) command(id string, retained bool) feedCommand {
	command := feedCommand{
		Op: "subscribe", ID: id, Service: s.ref.Service, Instance: s.ref.Instance, Terminal: s.ref.Terminal, Dir: s.ref.Dir,
		Where: s.options.Where, MaxHz: s.options.MaxHz, Announce: s.ref.IsPattern(),
	}
	if !s.options.JSON {
		command.Format, command.At = "packed", true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if retained {
		command.Replay = &s.options.Replay
		s.position.resume(&command)
	} else {
		s.position.advance(&message{Op: string(NotRetained)})
	}
	return command
}

// refusal puts words to the errors that the feed sends as a bare code.
func (s *feedSubscription) refusal(reply message) error {
	words := map[fault.Code]string{
		fault.NotFound:  "the project has no such " + string(s.ref.Dir) + "put",
		fault.Forbidden: "the token does not cover it",
		NotRetained:     "it is not retained; see the setting signal_feed.retain",
	}
	return fault.New(reply.Error, "cannot watch %s: %s", s.ref, cmp.Or(reply.Message, words[reply.Error], string(reply.Error)))
}

// The rest is called by a connection's reader.

// advance takes a message that is not a signal.
func (s *feedSubscription) advance(m *message) {
	s.mu.Lock()
	gaps := s.position.advance(m)
	s.mu.Unlock()
	if len(gaps) > 0 {
		s.push(gaps)
	}
}

// deliver takes signals, and passes on those that the consumer does not have yet. It may change events.
func (s *feedSubscription) deliver(events []Event) {
	s.mu.Lock()
	fresh := events[:0]
	for len(events) > 0 {
		terminal, n := events[0].Terminal, 1
		for n < len(events) && events[n].Terminal == terminal {
			n++
		}
		run := events[:n]
		events = events[n:]
		had := s.position.has(terminal)
		s.position.pass(terminal, run[n-1].Index)
		for len(run) > 0 && had > 0 && run[0].Index <= had {
			run = run[1:]
		}
		fresh = append(fresh, run...)
	}
	s.mu.Unlock()
	s.push(fresh)
}

// deliverFrame takes a frame without unpacking it, and reports whether it could. If not, the caller
// delivers its events.
func (s *feedSubscription) deliverFrame(f *packedFrame) bool {
	first, last := f.indexRange()
	s.mu.Lock()
	had := s.position.has(f.terminal)
	s.mu.Unlock()
	if had > 0 && first <= had {
		return false
	}
	taken := s.pushFrame(f)
	if taken {
		s.mu.Lock()
		s.position.pass(f.terminal, last)
		s.mu.Unlock()
	}
	return taken
}
