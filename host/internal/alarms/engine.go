package alarms

import (
	"context"
	"time"

	"github.com/sighost/sighost/host/internal/engine"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// table is where the state folder keeps the list.
var table = state.Key{Service: "@alarms", Instance: "list"}

// Journal adds events to a record, for the modules that follow them.
type Journal func(*state.Record, value.Batch)

// Join returns the list of an engine's services, none of which may have started. Close it before the engine.
func Join(ctx context.Context, e *engine.Engine, journal Journal, publicURL string) (*List, error) {
	host := onEngine{e, journal}
	l := New(host, Options{PublicURL: publicURL})
	if err := l.Restore(e.Store().Parts(table)); err != nil {
		return nil, err
	}
	e.Join(participant{l, host})

	outage := e.Outage()
	start := Start{Services: map[string][]flow.Node{}, DownSince: outage.Since, Stale: outage.Stale}
	for _, s := range e.Statuses() {
		start.Services[s.Name] = nil
		if s.Plan.AutoStart {
			start.Services[s.Name] = Nodes(s.Plan)
		}
	}
	return l, l.Begin(ctx, start)
}

type onEngine struct {
	*engine.Engine
	journal Journal
}

func (onEngine) Now() time.Time { return time.Now() }

func (onEngine) After(delay time.Duration, fn func()) func() {
	timer := time.AfterFunc(delay, fn)
	return func() { timer.Stop() }
}

func (h onEngine) Commit(ctx context.Context, fn func(Record)) error {
	return h.Engine.Commit(ctx, func(rec *state.Record) { fn(record{rec, h.journal}) })
}

type record struct {
	*state.Record
	journal Journal
}

func (r record) Put(parts []capsule.Part) { r.Record.Put(table, parts) }

func (r record) Journal(events value.Batch) { r.journal(r.Record, events) }

// participant is the list as an [engine.Participant].
type participant struct {
	list *List
	host onEngine
}

func (p participant) Reshape(service string, nodes []flow.Node, renamed map[string]string, rec *state.Record) {
	if nodes == nil {
		p.list.Deleted(service, record{rec, p.host.journal})
	} else {
		p.list.Reshape(service, nodes, renamed, record{rec, p.host.journal})
	}
}

func (p participant) Built(_ string, node flow.Node, c capsule.Capsule, ctx capsule.Context) map[string]flow.Observer {
	return p.list.Built(ctx, node, c)
}

func (p participant) Cut(service string, rec *state.Record) {
	p.list.Cut(service, record{rec, p.host.journal})
}

func (p participant) Ended(service string, abandoned bool, rec *state.Record) {
	// One without keep_state has nothing to go back to, but its goroutine may still be in a capsule.
	abandoned = abandoned || p.host.Graph(service).Abandoned()
	p.list.Ended(service, abandoned, record{rec, p.host.journal})
}
