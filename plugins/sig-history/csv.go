package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/export"
)

// writeCSV reads the answer twice: first for its columns, and then for its rows.
func writeCSV(out *export.Output, ref terminal.Ref, q *query, read reading) error {
	found := &columnFinder{query: q}
	if err := read(found); err != nil {
		return err
	}
	w := &csvWriter{query: q, root: &found.root, columns: found.columns}
	titles, err := w.layOut(found.repeated)
	if err != nil {
		return err
	}
	name := strings.ReplaceAll(strings.TrimSuffix(ref.String(), "/"+terminal.Default), "/", "-")
	w.table, err = export.NewTable(out, q.Format, name, titles)
	if err != nil {
		return err
	}
	return read(w)
}

// field is a place in the signals, and the fields inside it.
type field struct {
	path     block.Path
	children map[string]*field
	// cell is the first of the cells that hold the values found here, or 0 if there are none.
	cell int
}

// columnFinder gathers the fields that hold values.
type columnFinder struct {
	query   *query
	root    field
	columns map[block.Path]*field
	// repeated says that a row has a time which the zone's clock shows twice.
	repeated bool
}

func (c *columnFinder) noteTime(time int64) { c.repeated = c.repeated || c.query.IsRepeated(time) }

func (c *columnFinder) gap(g *store.Gap) error {
	c.noteTime(g.From)
	return nil
}

func (c *columnFinder) signal(r store.Record) error {
	c.noteTime(c.query.TimeOf(&r))
	return c.visit(&c.root, r.Value)
}

func (c *columnFinder) visit(f *field, v value.Value) error {
	if !hasFields(v) {
		return c.use(f)
	}
	for name, inner := range v.Fields() {
		if f.children[name] == nil {
			if f.children == nil {
				f.children = map[string]*field{}
			}
			f.children[strings.Clone(name)] = &field{path: f.path.Child(name)}
		}
		if err := c.visit(f.children[name], inner); err != nil {
			return err
		}
	}
	return nil
}

func hasFields(v value.Value) bool {
	for range v.Fields() {
		return true
	}
	return false
}

func (c *columnFinder) step(s *store.Step) error {
	c.noteTime(s.Time)
	paths := make([]block.Path, 0, 16)
	if s.Key != block.NoKey {
		paths = append(paths, block.KeyPath)
	}
	for i := range s.Fields {
		paths = append(paths, s.Fields[i].Path)
	}
	for _, path := range paths {
		if c.columns[path] != nil {
			continue
		}
		if err := c.use(&field{path: path}); err != nil {
			return err
		}
	}
	return nil
}

func (c *columnFinder) use(f *field) error {
	if f.cell != 0 {
		return nil
	}
	if len(c.columns) == maxColumns {
		return errTooManyFields
	}
	if c.columns == nil {
		c.columns = map[block.Path]*field{}
	}
	f.cell, c.columns[f.path] = -1, f // The header gives it its place.
	return nil
}

// csvWriter writes rows of a time, a key, the fields by name, and a gap.
type csvWriter struct {
	query   *query
	table   *export.Table
	root    *field
	columns map[block.Path]*field
	// offsetCell is 0 if there is no such column.
	countCell, offsetCell, gapCell int
}

var errNewField = fault.New(fault.Unavailable, "a signal with a new field arrived while the table was written; ask again")

// layOut gives each column its cell, and returns the titles.
func (w *csvWriter) layOut(withOffset bool) ([]string, error) {
	columns, bySteps := w.columns, w.query.step > 0
	titles := []string{w.query.TimeTitle("time")}
	if key := columns[block.KeyPath]; key != nil {
		key.cell, titles = len(titles), append(titles, "key")
	}
	if bySteps {
		w.countCell, titles = len(titles), append(titles, "count")
	}
	labels := newLabels(titles[0], "gap")
	labels.taken[export.OffsetTitle] = withOffset
	for _, path := range slices.Sorted(maps.Keys(columns)) {
		if path == block.KeyPath {
			continue
		}
		label, err := labels.label(path)
		if err != nil {
			return nil, err
		}
		columns[path].cell = len(titles)
		switch {
		case !bySteps:
			titles = append(titles, label)
		case path == "":
			titles = append(titles, measureNames[:]...)
		default:
			for _, measure := range measureNames {
				titles = append(titles, label+"."+measure)
			}
		}
	}
	if withOffset {
		w.offsetCell, titles = len(titles), append(titles, export.OffsetTitle)
	}
	w.gapCell = len(titles)
	return append(titles, "gap"), nil
}

func (w *csvWriter) setTime(time int64) {
	w.table.Time(0, time)
	if w.offsetCell != 0 {
		w.table.Offset(w.offsetCell, time)
	}
}

func (w *csvWriter) signal(r store.Record) error {
	w.setTime(w.query.TimeOf(&r))
	if err := w.fill(w.root, r.Value); err != nil {
		return err
	}
	return w.table.EndRow()
}

func (w *csvWriter) fill(f *field, v value.Value) error {
	if f == nil {
		return errNewField
	}
	if !hasFields(v) {
		return w.set(f, 0, v)
	}
	for name, inner := range v.Fields() {
		if err := w.fill(f.children[name], inner); err != nil {
			return err
		}
	}
	return nil
}

// set fills one of the cells of a field.
func (w *csvWriter) set(f *field, offset int, v value.Value) error {
	if f == nil || f.cell == 0 {
		return errNewField
	}
	if f.path == block.KeyPath {
		w.table.Value(f.cell, v) // A key is a name, however it is spelt.
	} else {
		w.table.Reading(f.cell+offset, v)
	}
	return nil
}

func (w *csvWriter) step(s *store.Step) error {
	w.setTime(s.Time)
	w.table.Value(w.countCell, value.Int(s.Count))
	if s.Key != block.NoKey {
		if err := w.set(w.columns[block.KeyPath], 0, value.String(s.Key)); err != nil {
			return err
		}
	}
	for i := range s.Fields {
		for offset, number := range measures(&s.Fields[i]) {
			if err := w.set(w.columns[s.Fields[i].Path], offset, value.Double(number)); err != nil {
				return err
			}
		}
	}
	return w.table.EndRow()
}

func (w *csvWriter) gap(g *store.Gap) error {
	what := fmt.Sprintf("not recorded (%v)", g.Reason)
	if g.Reason == store.Lost {
		what = fmt.Sprintf("%d lost", g.Lost.Count)
	}
	if g.Lost.Inexact {
		what = "about " + what
	}
	w.setTime(g.From)
	w.table.Text(w.gapCell, what+" until "+w.table.Spell(g.To))
	return w.table.EndRow()
}
