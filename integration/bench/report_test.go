package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func fed(name, system string, rate float64) result {
	return result{key: key{feedSection, name, system}, rounds: []figures{{deliveryRate: rate}}}
}

func read(name, system string, rates ...float64) result {
	r := result{key: key{fileSection, name, system}}
	for _, rate := range rates {
		r.rounds = append(r.rounds, figures{signalRate: rate})
	}
	return r
}

func TestVerdictsFollowFromTheFigures(t *testing.T) {
	var report strings.Builder
	writeReport(&report, "", results{
		fed(headline, ours, 14e6), fed(headline, bunCorkedName, 4e6), fed(headline, natsName, 2e6), {key: key{feedSection, headline, centrifugeName}, err: skipped("it")},
		fed(thousandClients, ours, 9e6), fed(thousandClients, bunCorkedName, 10e6), fed(thousandClients, socketName, 10e6),
		read(convertWork, ours, 2e6), read(convertWork, nestedFields, 1e6), read(convertWork, flinkName, 1e6), read(convertWork, duckDBName, 5e6),
		read(windowWork, ours, 2e6),
		{key: key{otherSection, feedKilled, ours}, err: errors.New("it | broke")},
	}, false)
	for _, row := range []string{
		"| Ints to 8 clients: 2.5× Bun | 3.5× Bun, corked | yes |",
		"| 0.9× Bun, corked; 0.9× bare socket | yes |",
		"filtered: 3× Flink | 2× Flink | **no** |",
		"nested: 0.8× the plain row | 0.5× sighost | **no** |",
		"window: 3× Flink | not measured | unknown |",
		"after kill -9 | failed | **no** |",
		"| ints to 8 clients | 14 M | 4 M | 2 M | skipped |  | 3.5× |",
		"| ints to 1,000 clients | deliveries/s | 9 M | Bun, corked: 10 M |",
		`| failed: it \| broke |`,
	} {
		if !strings.Contains(report.String(), row) {
			t.Errorf("the report lacks %s\n%s", row, &report)
		}
	}
	if strings.Contains(report.String(), "idle") {
		t.Errorf("the report judges what was not run:\n%s", &report)
	}
}

func TestABriefReportListsOnlyTheMisses(t *testing.T) {
	var report strings.Builder
	writeReport(&report, "", results{fed(headline, ours, 14e6), fed(headline, bunCorkedName, 2e6), read(convertWork, ours, 2e6), read(convertWork, flinkName, 1e6)}, true)
	text := report.String()
	if !strings.Contains(text, "Targets not met: 1 of 2") || !strings.Contains(text, "3× Flink | 2× Flink") || strings.Contains(text, "2.5× Bun") {
		t.Errorf("the report is:\n%s", text)
	}
}

func TestRoundsAreComparedInPairs(t *testing.T) {
	var report strings.Builder
	writeReport(&report, "", results{read(convertWork, ours, 100, 420, 900), read(convertWork, flinkName, 10, 40, 30)}, false)
	for _, text := range []string{"| 10.5× (10× to 30×) Flink | yes |", "| 420 (100 to 900) |"} {
		if !strings.Contains(report.String(), text) {
			t.Errorf("the report lacks %s\n%s", text, &report)
		}
	}
}

func TestARerunReplacesOnlyItsOwnFigures(t *testing.T) {
	o := options{root: t.TempDir()}
	files := map[string]string{pageFile: "before\n" + pageStart + "old\n" + pageEnd + "after\n", "bin/bench/bench": ""}
	if err := (&stage{dir: o.root}).write(files); err != nil {
		t.Fatal(err)
	}
	for _, run := range []struct {
		only string
		results
	}{
		{"", results{fed(texts, ours, 1e6), fed(texts, natsName, 2e6), {key: key{feedSection, texts, bunCorkedName}, err: skipped("Bun")}}},
		{"sighost", results{fed(texts, ours, 4e6)}},
	} {
		p, err := openPage(o, run.only)
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range run.results {
			if err := p.update(r); err != nil {
				t.Fatal(err)
			}
		}
	}
	text, _ := os.ReadFile(filepath.Join(o.root, pageFile))
	want := regexp.MustCompile(`(?s)^before\n.*\| 1 KiB strings \| 4 M \| 2 M \| skipped \|.*\nafter\n$`)
	if !want.Match(text) || strings.Contains(string(text), "old\n") {
		t.Errorf("the page is:\n%s", text)
	}
}

func TestAFullRunJudgesEveryTarget(t *testing.T) {
	var all results
	for _, c := range allCases() {
		r := result{key: c.key, rounds: []figures{{}}}
		for _, m := range metrics {
			r.rounds[0][m] = 1
		}
		all = append(all, r)
	}
	for _, target := range targets() {
		if figure, verdict, ran := target.judge(all); !ran || verdict == "unknown" || strings.Contains(figure, "no figure") {
			t.Errorf("%s: %s", target.text, figure)
		}
	}
}
