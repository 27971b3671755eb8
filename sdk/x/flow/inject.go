package flow

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// ErrNoInput reports an input that the graph does not have.
var ErrNoInput = errors.New("there is no input")

// Inject queues the values and gaps of b at an input, once there is room, and waits while they are
// handled or until ctx ends. An error means that none was queued. It keeps none of b's memory.
func (g *Graph) Inject(ctx context.Context, at terminal.End, b value.Batch) error {
	return g.postInjection(ctx, at, b.Clone(), nil, g.inject)
}

// InjectAhead is [Graph.Inject] that returns as soon as the graph has taken b, so that the caller can
// get the next batch ready meanwhile. It keeps b, whose memory must never be written to again.
func (g *Graph) InjectAhead(ctx context.Context, at terminal.End, b value.Batch) error {
	return g.postInjection(ctx, at, b, make(chan struct{}), g.inject)
}

// postInjection keeps b: a slow handler may outlast the call.
func (g *Graph) postInjection(ctx context.Context, at terminal.End, b value.Batch, taken chan struct{}, inject func(*port, value.Batch)) error {
	var missing atomic.Bool
	err := g.await(ctx, &task{kind: injection, input: at, taken: taken, run: func() {
		input := g.port(at, terminal.In)
		if input == nil {
			missing.Store(true)
			return
		}
		if taken != nil {
			close(taken)
		}
		inject(input, b)
	}})
	if missing.Load() {
		return fmt.Errorf("%w %s/%s", ErrNoInput, at.Instance, at.Terminal)
	}
	return err
}

func (g *Graph) inject(input *port, b value.Batch) {
	q := &g.queue
	entry := &port{owner: input.owner, peers: []*port{input}}
	q.current, q.turn = input.owner, turn{source: input.owner, injection: true}
	q.promised = uint64(b.Len())
	g.enqueueBatch(entry, b)
}

// Latest returns the last value at an input, if it has had one.
func (g *Graph) Latest(ctx context.Context, at terminal.End) (value.Value, bool, error) {
	var latest value.Value
	var found bool
	err := g.Visit(ctx, func() {
		if input := g.port(at, terminal.In); input != nil {
			latest, found = input.latest, input.hasLatest
		}
	})
	if err != nil {
		return value.Value{}, false, err
	}
	return latest, found, nil
}
