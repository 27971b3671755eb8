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
	position feedPosition
}

func (p *feedPool) subscribe(life context.Context, end context.CancelCauseFunc, ref terminal.Ref, options SubscribeOptions) (source, error) {
	if size := len(feedCommand{Where: options.Where}.encode()); size > maxWhereSize {
		return nil, fault.New(fault.BadRequest, "the condition takes about %d bytes; the limit is %d", size, maxWhereSize)
	}
	s := &feedSubscription{
		queue: newQueue(cmp.Or(options.QueueSignals, 1<<18), cmp.Or(options.QueueBytes, 16<<20)),
		pool:  p, life: life, ref: ref, options: options, position: feedPosition{after: options.After},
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
		for err := context.Cause(place.connection.life); err != nil; place, err = s.attach(false) {
			if isFinal(err) {
				return err
			}
			if err := s.pool.backoff.wait(s.life, err, s.pool.client.onRetry); err != nil {
				return err
			}
		}
		s.pool.backoff.reset()
	}
}

// attach subscribes on a connection that has room. It always asks for indices, so as to resume
// later, and unless it needsHistory goes without them if the terminal is not retained.
func (s *feedSubscription) attach(needsHistory bool) (*seat, error) {
	for retained := true; ; {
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
		if s.pool.leave(place, reply.Error == tooMany); reply.Error != tooMany {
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
		Where: s.options.Where, MaxHz: s.options.MaxHz,
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !retained:
		s.position.notRetained()
	case s.position.after > 0:
		command.After = s.position.after
	default:
		command.Replay = &s.options.Replay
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

// confirmed is called by a connection's reader before the first signal from it.
func (s *feedSubscription) confirmed() {
	s.mu.Lock()
	interrupted := s.position.subscribed()
	s.mu.Unlock()
	if interrupted {
		s.push([]Event{{Gap: Interrupted}})
	}
}

// deliver is called by a connection's reader.
func (s *feedSubscription) deliver(events []Event) {
	s.mu.Lock()
	for i := range events {
		s.position.advance(&events[i])
	}
	s.mu.Unlock()
	s.push(events)
}
