package main

import (
	"context"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/export"
	"github.com/sighost/sighost/sdk/x/journal"
)

const (
	// maxQueries run at a time, which bounds their memory. A further one waits for up to queueLimit.
	maxQueries = 16
	queueLimit = 20 * time.Second
)

// inTurn has a request wait until it is one of the queries that may run.
func (h *history) inTurn(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case h.queries <- struct{}{}:
			defer func() { <-h.queries }()
			serve(w, r)
		case <-r.Context().Done():
		case <-time.After(queueLimit):
			fault.Write(w, fault.New(fault.Unavailable, "the history is busy with %d other queries; try again", maxQueries))
		}
	}
}

func (h *history) fromEvents(serve func(http.ResponseWriter, *http.Request, journal.Source)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		complete := h.catchUp(r.Context(), h.events)
		if !complete {
			fault.Write(w, fault.New(fault.Unavailable, "the history does not have the newest events yet; try again"))
			return
		}
		serve(w, r, h.store.Load().Events())
	}
}

func (h *history) serve(w http.ResponseWriter, r *http.Request) {
	out := &export.Output{Writer: w}
	path := strings.Trim(strings.TrimPrefix(r.URL.Path, "/history"), "/")
	switch {
	case path != "":
		out.End(h.answer(r.Context(), out, path, r.URL.RawQuery))
	case r.URL.Query().Has("terminals"):
		out.End(h.answerMerged(r.Context(), out, r.URL.RawQuery))
	default:
		out.End(h.list(r.Context(), w))
	}
}

// moment is when a query began.
type moment struct{ time.Time }

// now is the end of the moment's millisecond.
func (m moment) now() int64 { return m.UnixMilli() + 1 }

func (m moment) hasPassed() bool { return time.Since(m.Time) >= time.UnixMilli(m.now()).Sub(m.Time) }

func (h *history) answer(ctx context.Context, out *export.Output, path, rawQuery string) error {
	began := moment{time.Now()}
	q, err := parseQuery(rawQuery, began.now())
	if err != nil {
		return err
	}
	complete := h.catchUpWith(ctx, q, began)
	ref, err := h.resolve(ctx, path)
	if err != nil {
		return err
	}
	read, err := q.plan(ctx, h.view(ref, complete))
	if err != nil {
		return err
	}
	out.SetSpan(q.From, q.To, began.now())
	if q.CSV {
		return writeCSV(out, ref, q, read)
	}
	out.SetLines()
	return read(newLineWriter(out, ref))
}

// answerMerged writes the signals of several terminals in the order of their times.
func (h *history) answerMerged(ctx context.Context, out *export.Output, rawQuery string) error {
	began := moment{time.Now()}
	p, err := export.Parse(rawQuery, began.now(), mergedParameters...)
	if err != nil {
		return err
	}
	q, err := readQuery(p)
	if err != nil {
		return err
	}
	complete := h.catchUpWith(ctx, q, began)
	refs, err := h.resolveAll(ctx, strings.Split(p.Get("terminals"), ","))
	if err != nil {
		return err
	}
	views, writers := make([]*store.View, len(refs)), make([]*lineWriter, len(refs))
	for i, ref := range refs {
		views[i], writers[i] = h.view(ref, complete), newLineWriter(out, ref)
	}
	out.SetSpan(q.From, q.To, began.now())
	out.SetLines()
	return store.Merge(ctx, views, q.Filter, func(view int, r store.Record) error { return visitRecord(writers[view], r) })
}

// catchUpWith is catchUp for a query. One that ends now needs all of the millisecond in which it began.
func (h *history) catchUpWith(ctx context.Context, q *query, began moment) bool {
	for {
		isLast := q.To != began.now() || began.hasPassed()
		complete := h.catchUp(ctx, h.signals)
		if isLast || !complete {
			return complete
		}
	}
}

func (h *history) view(ref terminal.Ref, complete bool) *store.View {
	view := h.store.Load().View(ref)
	if !complete {
		view.Lacks(time.Now().UnixMilli())
	}
	return view
}

// resolve returns the output that a path names. Without a terminal, that is the default or only one.
func (h *history) resolve(ctx context.Context, path string) (terminal.Ref, error) {
	ref, err := terminal.Parse(path)
	if err != nil {
		return ref, fault.New(fault.BadRequest, "%v", err)
	}
	err = h.check(ctx, ref)
	if err != nil && strings.Count(path, "/") == 1 {
		if only, found := h.onlyOutput(ctx, ref); found {
			return only, nil
		}
	}
	return ref, err
}

// resolveAll also takes patterns, which stand for the terminals with a history that the caller may see.
func (h *history) resolveAll(ctx context.Context, paths []string) (refs []terminal.Ref, err error) {
	taken := map[terminal.Ref]bool{}
	for _, path := range paths {
		found, err := h.expand(ctx, path)
		if err != nil {
			return nil, err
		}
		for _, ref := range found {
			if !taken[ref] {
				taken[ref], refs = true, append(refs, ref)
			}
		}
	}
	return refs, nil
}

func (h *history) expand(ctx context.Context, path string) ([]terminal.Ref, error) {
	if !strings.Contains(path, "*") {
		ref, err := h.resolve(ctx, path)
		return []terminal.Ref{ref}, err
	}
	pattern, err := parsePattern(path)
	if err != nil {
		return nil, export.Refuse("terminals", "has a wrong pattern: %v", err)
	}
	refs := slices.DeleteFunc(h.visible(ctx), func(ref terminal.Ref) bool { return !terminal.Patterns{pattern}.Match(ref) })
	if len(refs) == 0 {
		return nil, fault.New(fault.NotFound, "no terminal that fits %v has a history", pattern)
	}
	return refs, nil
}

// check says why the caller cannot have an output's history. A history outlives its service.
func (h *history) check(ctx context.Context, ref terminal.Ref) error {
	if err := access.CallerOf(ctx).RequireTerminal(ref); err != nil {
		return err
	}
	if h.store.Load().Has(ref) {
		return nil
	}
	// The host refuses a tap of what does not exist, and names the choices.
	tap, err := h.module.Tap(ctx, ref.With(terminal.Out), func(value.Batch) {})
	if err != nil {
		return err
	}
	tap.Close()
	if !h.options.Terminals.Match(ref) {
		refusal := fault.New(fault.NotFound, "%v is not recorded; add it to the setting history.terminals", ref)
		refusal.Field = "terminals"
		return refusal
	}
	return nil
}

// onlyOutput finds the one output of an instance that has records which the caller may see.
func (h *history) onlyOutput(ctx context.Context, instance terminal.Ref) (only terminal.Ref, found bool) {
	count := 0
	for _, ref := range h.visible(ctx) {
		if ref.Service == instance.Service && ref.Instance == instance.Instance {
			only = ref
			count++
		}
	}
	return only, count == 1
}

func (h *history) visible(ctx context.Context) (refs []terminal.Ref) {
	caller := access.CallerOf(ctx)
	for _, ref := range h.store.Load().Terminals() {
		if caller.RequireTerminal(ref) == nil {
			refs = append(refs, ref)
		}
	}
	return refs
}

func (h *history) list(ctx context.Context, w http.ResponseWriter) error {
	h.catchUp(ctx, h.signals)
	s, caller := h.store.Load(), access.CallerOf(ctx)
	l := manage.HistoryList{
		Now: time.Now().UnixMilli(), KeepMs: h.options.Keep.Milliseconds(), MaxBytes: h.options.MaxBytes,
		Recording: intersect(h.options.Terminals, caller.Patterns).Strings(), Terminals: []manage.KeptTerminal{},
	}
	if err := s.Problem(); err != nil {
		l.Problem = err.Error()
	}
	if aside := s.SetAside(); aside != "" {
		l.Damaged = filepath.Base(aside)
	}
	for _, ref := range h.visible(ctx) {
		e, err := s.View(ref).Extent(ctx)
		if err != nil {
			return err
		}
		l.Terminals = append(l.Terminals, manage.KeptTerminal{
			Terminal: ref.String(), From: e.From, To: e.To, Signals: e.Signals, Keys: e.Keys, Bytes: e.Bytes, KeepMs: h.options.KeepOf(ref).Milliseconds(),
		})
		l.Bytes += e.Bytes
	}
	if len(caller.Patterns) == 0 {
		l.Bytes = s.Size()
	}
	fault.WriteJSON(w, http.StatusOK, l)
	return nil
}

// intersect narrows patterns to what a token allows, so that they name nothing beyond it.
func intersect(patterns, allowed terminal.Patterns) terminal.Patterns {
	if len(allowed) == 0 {
		return patterns
	}
	return patterns.Intersect(allowed)
}
