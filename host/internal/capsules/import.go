package capsules

import (
	"context"
	"strings"
	"time"

	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

const (
	importName = "import"
	// importBytes is about how much an import emits in one turn.
	importBytes = 256 << 10
)

func importType() capsule.Type {
	return capsule.Type{
		Name:        importName,
		Category:    "source",
		Description: "Emits what outputs of other services emit, each signal once, also through crashes and stops.",
		Outputs:     []string{capsule.Default},
		Resumes:     true,
		Properties: []capsule.Property{
			capsule.String("terminal", "The outputs, as SERVICE/INSTANCE[/OUTPUT] with * for a whole part. A * never stands for this service."),
			capsule.Bool("with_terminal", "Emit {payload, terminal} in place of the signal alone.").Or(value.Bool(false)),
		},
		Check: func(p capsule.Properties) error {
			_, err := importPattern(p)
			return err
		},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			return &importer{ctx: ctx, out: ctx.Output(capsule.Default), withTerminal: p.Bool("with_terminal"), ready: wake.New()}, nil
		},
	}
}

// ImportOf returns the pattern of an instance that is an import.
func ImportOf(t capsule.Type, p capsule.Properties) (pattern terminal.Ref, isImport bool) {
	if t.Name != importName {
		return pattern, false
	}
	pattern, err := importPattern(p)
	return pattern, err == nil
}

func importPattern(p capsule.Properties) (terminal.Ref, error) {
	text := p.String("terminal")
	if strings.Count(text, "/") == 1 {
		text += "/" + terminal.Default
	}
	patterns, err := terminal.ParsePatterns([]string{text})
	if err != nil {
		return terminal.Ref{}, &capsule.PropertyError{Property: "terminal", Err: err}
	}
	return patterns[0], nil
}

// importer reads the queue that the other services' commits fill. Its own service's cut trims that, so
// a signal and what it has caused count together.
type importer struct {
	ctx          capsule.Context
	out          capsule.Output
	withTerminal bool
	ready        wake.Bell

	queue           *state.Queue // nil in a project's tests
	offset, trimmed uint64
	behind          bool
	batch           value.Batch
}

func (im *importer) Handle(string, value.Value) {}

func (im *importer) UseQueue(q *state.Queue) {
	im.queue = q
	q.Rewind()
	im.offset, _, _ = q.Extent()
	im.trimmed = im.offset
	q.Notify(im.ready.Ring)
	im.ctx.Go(func(life context.Context) {
		for {
			select {
			case <-im.ready:
				im.ctx.Do(im.read)
			case <-life.Done():
				return
			}
		}
	})
}

func (im *importer) CatchUp(time.Time) {
	im.behind = im.queue != nil
	im.ctx.SetBehind(im.behind)
	im.ready.Ring()
}

func (im *importer) read() {
	entries := im.queue.Read(im.offset, importBytes)
	if len(entries) == 0 {
		if im.behind {
			im.behind = false
			im.ctx.SetBehind(false)
		}
		return
	}
	for _, e := range entries {
		im.emit(e)
		im.offset = e.End
	}
	im.queue.Pass(im.offset)
	im.ready.Ring()
}

// emit leaves out the times at which the other service's taps saw the signals.
func (im *importer) emit(e state.Entry) {
	from := value.String(strings.TrimSuffix(e.Label, "/"+terminal.Default))
	im.batch.Reset()
	for s := range e.Signals.Borrowed() {
		switch {
		case s.Lost > 0 || !im.withTerminal:
		case s.Value.CanNest():
			s.Value = value.MapOf(value.Pair("payload", s.Value), value.Pair("terminal", from))
		default:
			im.ctx.Reject(value.ErrTooDeep)
			continue
		}
		im.batch.AppendSignal(s)
	}
	im.out.EmitBatch(im.batch)
}

func (im *importer) Cut(key state.Key, r *state.Record) {
	if im.offset > im.trimmed {
		r.Trim(key, im.offset)
		im.trimmed = im.offset
	}
}

func (im *importer) Stop() {
	if im.queue != nil {
		im.queue.Notify(nil)
	}
}
