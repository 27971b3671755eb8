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

// Table is where the commit log keeps the list.
var Table = state.Key{Service: "@alarms", Instance: "list"}

// Journal adds events to a record, for the modules that follow them.
type Journal func(*state.Record, value.Batch)

// Join returns the list of an engine's services, none of which may have started. Close it before the engine.
// That of a standby is empty until [List.Reload], and must not be changed before [List.BeginOn].
func Join(ctx context.Context, e *engine.Engine, journal Journal, publicURL string) (*List, error) {
	host := onEngine{e, journal}
	l := New(host, Options{PublicURL: publicURL})
	e.Join(participant{l, host})
	if e.Store().Follows() {
		return l, nil
	}
	if err := l.Restore(e.Store().Parts(Table)); err != nil {
		return nil, err
	}
	return l, l.BeginOn(ctx, e)
}

// Reload replaces the list of a standby with what the active host has committed.
func (l *List) Reload(e *engine.Engine) error {
	next := New(l.host, l.options)
	if err := next.Restore(e.Store().Parts(Table)); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counters, l.services, l.bySlot, l.shelves, l.changes, l.recent = next.counters, next.services, next.bySlot, next.shelves, next.changes, next.recent
	l.version = max(l.version+1, next.version) // The clock keeps it above those of the active host.
	l.firstVersion = l.version
	l.changed.Announce()
	return nil
}

// BeginOn is [List.Begin] for the engine's services and its outage.
func (l *List) BeginOn(ctx context.Context, e *engine.Engine) error {
	outage := e.Outage()
	start := Start{Services: map[string][]flow.Node{}, DownSince: outage.Since, Stale: outage.Stale}
	for _, s := range e.Statuses() {
		start.Services[s.Name] = nil
		if s.Plan.AutoStart {
			start.Services[s.Name] = s.Plan.Nodes()
		}
	}
	return l.Begin(ctx, start)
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

func (r record) Put(parts []capsule.Part) { r.Record.Put(Table, parts) }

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
