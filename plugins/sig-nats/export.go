package main

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

const (
	heartbeatInterval = time.Second
	// denialTime is how long a subject counts as denied. Heartbeats renew a denial that lasts.
	denialTime = 2 * heartbeatInterval
)

// exporter publishes tapped terminals. It never waits for the server and repeats nothing: what does
// not arrive shows at each edge as a jump in the position.
type exporter struct {
	module  *module.Module
	client  *client
	sharing *sharing
	working sync.WaitGroup
	queue   queue
	buffer  []byte // owned by publish

	mu      sync.Mutex         // also orders the frames of a terminal in the queue
	exports map[string]*export // by subject
	// ranBefore holds the services that were running when this process started, so that signals
	// may have passed while no process counted them.
	ranBefore map[string]bool
}

// export is one run of one terminal.
type export struct {
	exporter *exporter
	service  string
	subject  string
	began    time.Time
	run      uint64
	deniedAt atomic.Pointer[time.Time]

	// The exporter's lock guards these.
	flags    byte
	position uint64
}

func declareExport(m *module.Module, c *client, share *sharing) {
	e := &exporter{
		module: m, client: c, sharing: share, queue: queue{ready: wake.New()},
		exports: map[string]*export{}, ranBefore: map[string]bool{},
	}
	c.denials.onPublish = e.denied
	m.Gauge("exported_terminals", "Terminals that are exported.", e.count)
	m.OnStart(e.start)
	m.OnStop(e.stop)
}

func (e *exporter) start(ctx context.Context) error {
	if len(e.sharing.exported) == 0 {
		return nil
	}
	services, err := e.module.Manage().Services(ctx)
	if err != nil {
		return err
	}
	for _, service := range services {
		e.ranBefore[service.Name] = service.State == manage.Running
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
	x := &export{exporter: e, service: ref.Service, subject: subjectOf(e.sharing.prefix, ref), began: time.Now(), run: rand.Uint64()}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ranBefore[ref.Service] {
		x.flags = flagLate
	}
	e.exports[x.subject] = x
	x.enqueue(value.Batch{})
	return x
}

func (e *exporter) count() float64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return float64(len(e.exports))
}

func (x *export) Signals(signals value.Batch) {
	x.exporter.mu.Lock()
	defer x.exporter.mu.Unlock()
	if signals.Gap().Inexact {
		x.enqueueAroundEstimates(signals)
	} else {
		x.enqueue(signals)
	}
}

// Gone ends the run of a terminal that has been deleted.
func (x *export) Gone() {
	e := x.exporter
	e.mu.Lock()
	defer e.mu.Unlock()
	x.flags |= flagLast
	x.enqueue(value.Batch{})
	delete(e.exports, x.subject)
	delete(e.ranBefore, x.service)
}

// enqueue needs the exporter's lock.
func (x *export) enqueue(signals value.Batch) {
	f := frame{flags: x.flags, run: x.run, position: x.position, signals: signals}
	x.position = f.end()
	accepted := x.exporter.queue.put(outgoing{x, f})
	if !accepted {
		x.exporter.client.link.Lost.Add(f.end() - f.position)
	}
}

// enqueueAroundEstimates turns each inexact gap into a jump between two frames.
func (x *export) enqueueAroundEstimates(signals value.Batch) {
	var part value.Batch
	var stamped int64
	for s := range signals.Borrowed() {
		if s.Inexact {
			x.enqueue(part)
			part, stamped = value.Batch{}, 0
			x.position += s.Lost
			if x.flags>>estimatesShift < maxEstimates {
				x.flags += 1 << estimatesShift
			}
			continue
		}
		if s.Time != stamped {
			part.SetTime(s.Time)
			stamped = s.Time
		}
		part.AppendSignal(s)
	}
	x.enqueue(part)
}

func (e *exporter) beat(flags byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, x := range e.exports {
		x.flags |= flags
		x.enqueue(value.Batch{})
	}
}

// denied warns once, when the server begins to deny an export.
func (e *exporter) denied(subject string) {
	e.mu.Lock()
	x := e.exports[subject]
	e.mu.Unlock()
	if x == nil {
		return
	}
	before := x.deniedAt.Swap(new(time.Now()))
	if before == nil || time.Since(*before) > time.Minute {
		e.module.Log().Warn("the server's permissions do not allow this export; its signals count as lost", "subject", subject)
	}
}

func (x *export) isDenied() bool {
	at := x.deniedAt.Load()
	return at != nil && time.Since(*at) < denialTime
}

func (e *exporter) run(ctx context.Context) {
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	for {
		select {
		case <-e.queue.ready:
			e.publish()
		case <-heartbeat.C:
			e.beat(0)
		case <-ctx.Done():
			return
		}
	}
}

func (e *exporter) publish() {
	link := e.client.link
	for _, next := range e.queue.take() {
		sent := 0
		if link.Connection() != 0 {
			sent = e.publishFrame(next.export, next.frame)
		}
		link.Lost.Add(uint64(next.frame.signals.Len()-sent) + next.frame.signals.Lost())
	}
}

// publishFrame returns how many of the signals the server has been handed.
func (e *exporter) publishFrame(x *export, f frame) (sent int) {
	conn := e.client.conn
	f.age = time.Since(x.began)
	for part := range f.split(int(conn.MaxPayload())) {
		e.buffer = part.appendTo(e.buffer[:0])
		err := conn.Publish(x.subject, e.buffer)
		if err == nil && !x.isDenied() {
			e.client.link.Published.Add(1)
			sent += part.signals.Len()
		}
	}
	return sent
}
