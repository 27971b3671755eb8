package main

import (
	"context"
	"strconv"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/export"
)

const (
	// maxRows limits an answer by steps: its steps times its keys.
	maxRows = 1_000_000
	// maxColumns limits the fields that one answer names.
	maxColumns = 1000
)

// visitor takes the rows of an answer. An error ends it.
type visitor interface {
	signal(store.Record) error
	step(*store.Step) error
	gap(*store.Gap) error
}

func visitRecord(to visitor, r store.Record) error {
	if r.Gap != nil {
		return to.gap(r.Gap)
	}
	return to.signal(r)
}

// reading passes an answer to a visitor. It may be run more than once.
type reading func(visitor) error

// plan returns how to read the answer to q, or refuses one that would be too large.
func (q *query) plan(ctx context.Context, view *store.View) (reading, error) {
	if q.step > 0 {
		return q.planSteps(ctx, view)
	}
	return func(to visitor) error {
		visit := func(r store.Record) error { return visitRecord(to, r) }
		switch {
		case q.last:
			return view.Latest(ctx, q.Filter, visit)
		case q.limit > 0:
			return view.Newest(ctx, q.Filter, q.limit, visit)
		default:
			return view.Records(ctx, q.Filter, visit)
		}
	}, nil
}

func (q *query) planSteps(ctx context.Context, view *store.View) (reading, error) {
	steps, keys := (q.To-q.From+q.step-1)/q.step, 1
	if steps > maxRows {
		return nil, export.Refuse("step", "would give %d rows, and the limit is %d; take a longer step or a shorter span", steps, maxRows)
	}
	if q.Key == nil {
		var err error
		keys, err = view.CountKeys(ctx, q.From)
		if err != nil {
			return nil, err
		}
	}
	if steps*int64(keys) > maxRows {
		return nil, export.Refuse("step", "would give %d rows for each of %d keys, and the limit is %d in all; take a longer step, a shorter span or one key", steps, keys, maxRows)
	}
	return func(to visitor) error {
		return view.Steps(ctx, q.Filter, q.grid, keys, func(s *store.Step) error {
			switch {
			case s.Gap != nil:
				return to.gap(s.Gap)
			case s.TooWide:
				return export.Refuse("step", "sums up at most %d numeric fields, and these signals have more", block.MaxFields)
			default:
				return to.step(s)
			}
		})
	}, nil
}

// labels gives each field of an answer a name of its own, although a.b may be one field or two.
type labels struct {
	of    map[block.Path]string
	taken map[string]bool
}

func newLabels(reserved ...string) *labels {
	l := &labels{of: map[block.Path]string{}, taken: map[string]bool{}}
	for _, name := range reserved {
		l.taken[name] = true
	}
	return l
}

func (l *labels) label(path block.Path) (string, error) {
	if label, known := l.of[path]; known {
		return label, nil
	}
	if len(l.of) == maxColumns {
		return "", errTooManyFields
	}
	name := path.String()
	if path == "" {
		name = "value"
	}
	label := name
	for n := 2; l.taken[label]; n++ {
		label = name + " (" + strconv.Itoa(n) + ")"
	}
	l.of[path], l.taken[label] = label, true
	return label, nil
}

var errTooManyFields = fault.New(fault.BadRequest, "these signals have more than %d different fields; ask for one key, or for the signals themselves as JSON", maxColumns)
