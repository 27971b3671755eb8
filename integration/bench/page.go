package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
)

const (
	pageFile  = "docs/performance.md"
	chartFile = "docs/performance.svg"
	// savedFile has the page's figures, for a later run of only some cases.
	savedFile = "bin/bench/results.json"

	pageStart = "<!-- figures: written by make bench -->\n"
	pageEnd   = "<!-- end of figures -->\n"
)

// page is the documentation's part that the benchmark writes.
type page struct {
	root string
	// about says where and with what the figures were measured.
	about   string
	results results
}

// savedPage is the form of savedFile.
type savedPage struct {
	About   string
	Results []savedResult
}

type savedResult struct {
	Section, Name, System string
	Rounds                []map[string]float64
	// Failure is why it failed, and Lacks the program without which it was skipped.
	Failure, Lacks string
}

// openPage begins afresh for a full run. Otherwise it goes on from the figures that were saved.
func openPage(o options, only string) (*page, error) {
	p := &page{root: o.root, about: describeMachine(o)}
	if only == "" {
		return p, nil
	}
	text, err := os.ReadFile(filepath.Join(o.root, savedFile))
	if err != nil {
		return nil, fmt.Errorf("-docs with -only needs a full run with -docs before it: %w", err)
	}
	var saved savedPage
	if err := json.Unmarshal(text, &saved); err != nil {
		return nil, fmt.Errorf("%s: %w", savedFile, err)
	}
	p.about = fmt.Sprintf("%s\n`%s` was measured again, with %s.", saved.About, only, versionOf(o.binary("sighost")))
	for _, r := range saved.Results {
		p.results = append(p.results, r.load())
	}
	return p, nil
}

// update writes all files anew, so that a run which is cut short leaves what it has.
func (p *page) update(r result) error {
	p.results = p.results.with(r)
	saved := savedPage{About: p.about}
	for _, r := range p.results {
		saved.Results = append(saved.Results, r.save())
	}
	return errors.Join(
		os.WriteFile(filepath.Join(p.root, savedFile), []byte(asJSON(saved)), 0o644),
		p.writeFigures(),
		writeChart(filepath.Join(p.root, chartFile), p.results))
}

func (p *page) writeFigures() error {
	path := filepath.Join(p.root, pageFile)
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(old), pageStart)
	_, after, marked := strings.Cut(rest, pageEnd)
	if !marked {
		return fmt.Errorf("%s lacks the lines %q and %q", pageFile, pageStart, pageEnd)
	}
	var report strings.Builder
	writeReport(&report, p.about, p.results, true)
	return os.WriteFile(path, []byte(before+pageStart+report.String()+"\n"+pageEnd+after), 0o644)
}

func (r result) save() savedResult {
	saved := savedResult{Section: r.section, Name: r.name, System: r.system}
	if lacks, is := errors.AsType[skipped](r.err); is {
		saved.Lacks = string(lacks)
	} else if r.err != nil {
		saved.Failure = r.err.Error()
	}
	for _, f := range r.rounds {
		named := map[string]float64{}
		for m, figure := range f {
			if !math.IsNaN(figure) && !math.IsInf(figure, 0) { // JSON has neither.
				named[m.name] = figure
			}
		}
		saved.Rounds = append(saved.Rounds, named)
	}
	return saved
}

func (saved savedResult) load() result {
	r := result{key: key{saved.Section, saved.Name, saved.System}}
	switch {
	case saved.Lacks != "":
		r.err = skipped(saved.Lacks)
	case saved.Failure != "":
		r.err = errors.New(saved.Failure)
	}
	for _, named := range saved.Rounds {
		f := figures{}
		for _, m := range metrics {
			if figure, known := named[m.name]; known {
				f[m] = figure
			}
		}
		r.rounds = append(r.rounds, f)
	}
	return r
}
