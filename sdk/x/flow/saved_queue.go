package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// On a cycle the queue may never be empty, so a cut holds it: a part for each run of one output's
// signals, as {instance, output, signals}, where signals are packed.

func queuePartName(place int) string { return fmt.Sprintf("queue:%07d", place) }

func (g *Graph) saveQueue() (parts []capsule.Part) {
	for waiting := g.queue.waiting; len(waiting) > 0; {
		from := waiting[0].from
		var signals value.Batch
		for len(waiting) > 0 && waiting[0].from == from && len(signals.Packed()) < sliceBytes {
			signals.AppendSignal(waiting[0].signal())
			waiting = waiting[1:]
		}
		parts = append(parts, capsule.Part{Name: queuePartName(len(parts)), Value: value.MapOf(
			value.Pair("instance", value.String(from.owner.node.Name)),
			value.Pair("output", value.String(from.name)),
			value.Pair("signals", value.Bytes(signals.Packed())),
		)})
	}
	count := len(parts)
	for place := count; place < g.cuts.queued; place++ {
		parts = append(parts, capsule.Part{Name: queuePartName(place), Gone: true})
	}
	g.cuts.queued = count
	return parts
}

func (g *Graph) restoreQueue() {
	parts := g.spec.Queue
	g.spec.Queue, g.cuts.queued = nil, len(parts)
	slices.SortFunc(parts, func(a, b capsule.Part) int { return strings.Compare(a.Name, b.Name) })
	for _, part := range parts {
		var end terminal.End
		var packed []byte
		for key, field := range part.Value.Fields() {
			switch key {
			case "instance":
				end.Instance, _ = field.AsString()
			case "output":
				end.Terminal, _ = field.AsString()
			case "signals":
				packed, _ = field.AsBytes()
			}
		}
		signals, _ := value.ParseBatch(packed) // The log has its own checksums.
		for s := range signals.All() {
			g.enqueueAgain(end, s)
		}
	}
}

// enqueueAgain queues a signal that an output has emitted under other links.
func (g *Graph) enqueueAgain(end terminal.End, s value.Signal) {
	from := g.port(end, terminal.Out)
	switch {
	case from != nil && len(from.peers) > 0:
		g.enqueueSignal(from, s)
	case s.Lost == 0:
		g.discarded.Add(1)
	}
}
