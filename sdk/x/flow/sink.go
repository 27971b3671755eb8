package flow

import (
	"context"
	"fmt"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// delivery is what a sink may ask about the signal that it is handling.
type delivery struct {
	epoch, offset uint64
	queued        int64 // 0 outside [Graph.Deliver]
}

// Deliver is [Graph.Inject] for signals from a sink's backlog, each with the time at which it got
// there. The first has that offset.
func (g *Graph) Deliver(ctx context.Context, at terminal.End, b value.Batch, epoch, offset uint64) error {
	return g.postInjection(ctx, at, b.Clone(), nil, func(input *port, b value.Batch) {
		from := &port{owner: input.owner, peers: []*port{input}}
		for s := range b.All() {
			g.queue.delivery = delivery{epoch: epoch, offset: offset, queued: s.Time}
			g.enqueueSignal(from, s)
			g.deliver()
			offset++
		}
		g.queue.delivery = delivery{}
	})
}

func (in *instance) Delivery() capsule.Delivery {
	q := &in.graph.queue
	from := q.delivery
	if from.queued == 0 { // A test has injected it.
		from = delivery{offset: q.steps, queued: in.Now().UnixNano()}
	}
	born := from.queued
	if q.stamp != 0 {
		born = int64(max(q.stamp, -q.stamp))
	}
	return capsule.Delivery{ID: fmt.Sprintf("%016x-%d", from.epoch, from.offset), Queued: time.Unix(0, from.queued), Born: time.Unix(0, born)}
}

func (in *instance) Confirm(count int) {
	if report := in.graph.spec.OnConfirm; report != nil && count > 0 {
		report(uint64(count))
	}
}
