package flow

import (
	"context"
	"fmt"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// Inject queues the values of b at an input, once there is room, and waits while they are handled
// or until ctx ends. An error means that none was queued. It keeps none of b's memory.
func (g *Graph) Inject(ctx context.Context, at terminal.End, b value.Batch) error {
	input := g.port(at, terminal.In)
	if input == nil {
		return fmt.Errorf("there is no input %v", at)
	}
	var own value.Batch // A slow handler may outlast this call.
	own.Append(b)
	return g.await(ctx, &task{owner: input.owner, injection: true, run: func() { g.inject(input, own) }})
}

func (g *Graph) inject(input *port, b value.Batch) {
	entry := &port{owner: input.owner, peers: []*port{input}}
	g.queue.promised = uint64(b.Len())
	g.queue.turn.injection = true
	for s := range b.All() {
		if s.Lost == 0 {
			g.enqueue(entry, s.Value)
			g.queue.promised--
		}
	}
}
