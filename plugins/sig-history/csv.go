package main

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// Without the mark, Excel takes the file for a legacy encoding.
	byteOrderMark = "\ufeff"
	// Spreadsheets read this as a time, but not one with a T or a zone.
	csvTime = "2006-01-02 15:04:05.000"
)

// writeCSV reads the answer twice: first for its columns, and then for its rows.
func writeCSV(out *output, ref terminal.Ref, q *query, read reading) error {
	found := &columnFinder{}
	if err := read(found); err != nil {
		return err
	}
	w := &csvWriter{out: out, zone: q.zone, separator: ',', decimalMark: '.', root: &found.root}
	if q.decimalComma {
		w.separator, w.decimalMark = ';', ','
	}
	name := strings.ReplaceAll(strings.TrimSuffix(ref.String(), "/"+terminal.Default), "/", "-")
	out.writer.Header().Set("Content-Type", "text/csv; charset=utf-8")
	out.writer.Header().Set("Content-Disposition", `attachment; filename="`+name+`.csv"`)
	if err := w.header(found.columns, q.step > 0); err != nil {
		return err
	}
	if err := read(w); err != nil {
		return err
	}
	return out.flush()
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
	root    field
	columns map[block.Path]*field
}

func (c *columnFinder) gap(*store.Gap) error { return nil }

func (c *columnFinder) signal(_ int64, v value.Value) error { return c.visit(&c.root, v) }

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
	out                    *output
	zone                   *time.Location
	separator, decimalMark byte
	root                   *field
	columns                map[block.Path]*field
	countCell              int
	// cells is the row in progress.
	cells [][]byte
}

var errNewField = fault.New(fault.Unavailable, "a signal with a new field arrived while the table was written; ask again")

func (w *csvWriter) header(columns map[block.Path]*field, bySteps bool) error {
	w.columns = columns
	titles := []string{"time (" + w.zone.String() + ")"}
	if key := columns[block.KeyPath]; key != nil {
		key.cell, titles = len(titles), append(titles, "key")
	}
	if bySteps {
		w.countCell, titles = len(titles), append(titles, "count")
	}
	labels := newLabels(titles[0], "gap")
	for _, path := range slices.Sorted(maps.Keys(columns)) {
		if path == block.KeyPath {
			continue
		}
		label, err := labels.label(path)
		if err != nil {
			return err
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
	titles = append(titles, "gap")
	w.cells = make([][]byte, len(titles))
	for i, title := range titles {
		w.cells[i] = appendText(nil, title)
	}
	w.cells[0] = []byte(byteOrderMark + titles[0]) // Some readers refuse a quote after the mark.
	return w.endRow()
}

func (w *csvWriter) endRow() error {
	row := w.out.buffer
	for i, cell := range w.cells {
		if i > 0 {
			row = append(row, w.separator)
		}
		row = append(row, cell...)
		w.cells[i] = cell[:0]
	}
	return w.out.put(append(row, "\r\n"...))
}

func (w *csvWriter) appendTime(dst []byte, unixMilli int64) []byte {
	dst = time.UnixMilli(unixMilli).In(w.zone).AppendFormat(dst, csvTime)
	dst[len(dst)-len(".000")] = w.decimalMark
	return dst
}

func (w *csvWriter) signal(unixMilli int64, v value.Value) error {
	w.cells[0] = w.appendTime(w.cells[0], unixMilli)
	if err := w.fill(w.root, v); err != nil {
		return err
	}
	return w.endRow()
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
	w.cells[f.cell+offset] = w.appendValue(w.cells[f.cell+offset], v)
	return nil
}

func (w *csvWriter) step(s *store.Step) error {
	w.cells[0] = w.appendTime(w.cells[0], s.Time)
	w.cells[w.countCell] = strconv.AppendInt(w.cells[w.countCell], s.Count, 10)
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
	return w.endRow()
}

func (w *csvWriter) gap(g *store.Gap) error {
	what := fmt.Sprintf("not recorded (%v)", g.Reason)
	if g.Reason == store.Lost {
		what = fmt.Sprintf("%d lost", g.Lost.Count)
	}
	if g.Lost.Inexact {
		what = "about " + what
	}
	last := len(w.cells) - 1
	w.cells[0] = w.appendTime(w.cells[0], g.From)
	w.cells[last] = appendText(w.cells[last], what+" until "+string(w.appendTime(nil, g.To)))
	return w.endRow()
}

// appendValue takes an empty dst.
func (w *csvWriter) appendValue(dst []byte, v value.Value) []byte {
	switch v.Kind() {
	case value.KindInt, value.KindBool:
		return v.AppendJSON(dst)
	case value.KindDouble:
		number, _ := v.AsNumber()
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return appendText(dst, strings.TrimPrefix(fmt.Sprint(number), "+"))
		}
		dst = v.AppendJSON(dst)
		if point := bytes.IndexByte(dst, '.'); point >= 0 {
			dst[point] = w.decimalMark
		}
		return dst
	case value.KindString:
		text, _ := v.AsString()
		return appendText(dst, text)
	case value.KindBytes:
		return appendText(dst, strings.Trim(v.String(), `"`))
	default:
		return appendText(dst, v.String())
	}
}

// appendText quotes text. What a spreadsheet might take for a formula gets an apostrophe in front.
func appendText(dst []byte, text string) []byte {
	dst = append(dst, '"')
	if startsLikeFormula(text) {
		dst = append(dst, '\'')
	}
	for _, r := range text { // Bytes that are not UTF-8 become U+FFFD.
		if r == '"' {
			dst = append(dst, '"')
		}
		dst = utf8.AppendRune(dst, r)
	}
	return append(dst, '"')
}

func startsLikeFormula(text string) bool {
	for _, r := range text {
		if strings.ContainsRune("=+-@\t\r\n＝＋－＠", r) {
			return true
		}
		if !unicode.IsSpace(r) && !unicode.IsControl(r) { // An import may trim these.
			return false
		}
	}
	return false
}
