package main

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

const heartbeatInterval = time.Second

// exporter publishes tapped terminals. It never waits for the server and repeats nothing: what does
// not arrive shows at each edge as a jump in the position.
type exporter struct {
	module  *module.Module
	client  *client
	sharing *sharing
	working sync.WaitGroup
	queue   *broker.Queue[outgoing]
	buffer  []byte // owned by publish

	mu      sync.Mutex // also orders the frames of a terminal in the queue
	exports []*export
}

// export is one run of one terminal.
type export struct {
	subject  string
	began    time.Time
	run      uint64
	flags    byte
	position uint64
}

type outgoing struct {
	export *export
	frame  frame
}

func declareExport(m *module.Module, c *client, share *sharing) {
	e := &exporter{module: m, client: c, sharing: share, queue: broker.NewQueue[outgoing]()}
	m.Gauge("exported_terminals", "Terminals that are exported.", e.count)
	m.OnStart(e.start)
	m.OnStop(e.stop)
}

func (e *exporter) start(ctx context.Context) error {
	if len(e.sharing.exported) == 0 {
		return nil
	}
	e.working.Go(func() { e.run(e.module.Context()) })
	return e.module.TapMatching(ctx, e.sharing.exported, terminal.Out, e.attach)
}

func (e *exporter) stop(context.Context) {
	e.working.Wait()
	e.beat(flagLast)
	e.publish()
}

func (e *exporter) attach(ref terminal.Ref) module.Sink {
	x := &export{subject: subjectOf(e.sharing.prefix, ref), began: time.Now(), run: rand.Uint64()}
	if e.sharing.ranBefore[ref.Service] {
		x.flags = flagLate
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.exports = append(e.exports, x)
	e.enqueue(x, value.Batch{})
	return module.SinkFunc(func(signals value.Batch) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.enqueue(x, signals)
	})
}

func (e *exporter) count() float64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return float64(len(e.exports))
}

// enqueue needs the lock.
func (e *exporter) enqueue(x *export, signals value.Batch) {
	f := frame{flags: x.flags, run: x.run, position: x.position, signals: signals}
	x.position = f.end()
	if !e.queue.Put(outgoing{x, f}, headerSize+len(signals.Packed())) {
		e.client.link.Lost.Add(f.end() - f.position)
	}
}

func (e *exporter) beat(flags byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, x := range e.exports {
		x.flags |= flags
		e.enqueue(x, value.Batch{})
	}
}

func (e *exporter) run(ctx context.Context) {
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	for {
		select {
		case <-e.queue.Ready():
			e.publish()
		case <-heartbeat.C:
			e.beat(0)
		case <-ctx.Done():
			return
		}
	}
}

func (e *exporter) publish() {
	link, conn := e.client.link, e.client.conn
	waiting, _ := e.queue.Take()
	for _, next := range waiting {
		lost := next.frame.end() - next.frame.position
		if next.frame.age = time.Since(next.export.began); link.IsUp() {
			for part := range next.frame.split(int(conn.MaxPayload())) {
				e.buffer = part.appendTo(e.buffer[:0])
				if conn.Publish(next.export.subject, e.buffer) == nil {
					link.Published.Add(1)
					lost -= uint64(part.signals.Len())
				}
			}
		}
		link.Lost.Add(lost)
	}
}
