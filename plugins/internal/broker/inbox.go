package broker

import (
	"context"
	"sync"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// Message is one message of a broker.
type Message struct {
	Topic   string
	Payload []byte
	// Missed counts earlier messages that the client library had to drop.
	Missed uint64
}

// Subscribe begins to pass messages to put, which never blocks and keeps the payload.
type Subscribe func(put func(Message)) (cancel func(), err error)

// inbox is a capsule without inputs that handles a subscription's messages on its own goroutine,
// so that a slow service holds up neither the connection nor other capsules.
type inbox struct {
	link    *Link
	queue   *Queue[Message]
	cancel  func()
	deliver func(messages []Message, overflow uint64)
}

// Listen returns a capsule that calls deliver, on the service's goroutine, with the messages that
// have gathered and the number after them for which there was no room.
func (l *Link) Listen(ctx capsule.Context, subscribe Subscribe, deliver func(messages []Message, overflow uint64)) (capsule.Capsule, error) {
	queue := NewQueue[Message]()
	cancel, err := subscribe(func(m Message) { queue.Put(m, len(m.Topic)+cap(m.Payload)) })
	if err != nil {
		return nil, err
	}
	in := &inbox{link: l, queue: queue, cancel: sync.OnceFunc(cancel), deliver: deliver}
	ctx.Go(func(running context.Context) { in.pump(running, ctx) })
	return in, nil
}

func (in *inbox) pump(running context.Context, ctx capsule.Context) {
	for flood := new(Flood); ; flood.Gather() {
		select {
		case <-in.queue.Ready():
			ctx.Do(func() { flood.Count += in.empty() })
		case <-running.Done():
			return
		}
	}
}

func (in *inbox) empty() (count int) {
	messages, overflow := in.queue.Take()
	in.link.Received.Add(uint64(len(messages)))
	in.deliver(messages, overflow)
	return len(messages)
}

func (*inbox) Handle(string, value.Value) {}

func (in *inbox) Drain() bool {
	in.Stop()
	return true
}

func (in *inbox) Stop() {
	in.cancel()
	in.empty()
}
