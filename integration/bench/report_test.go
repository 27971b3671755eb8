package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func fed(name, system string, rate, cpu float64) result {
	return result{key: key{feedSection, name, system}, rounds: []figures{{deliveryRate: rate, signalRate: rate / 8, cpuPerDelivery: cpu}}}
}

func TestVerdictsFollowFromTheFigures(t *testing.T) {
	var report strings.Builder
	writeReport(&report, "", results{
		fed(headline, ours, 14e6, 50e-9), fed(headline, natsName, 2e6, 100e-9), fed(headline, centrifugeName, 4e6, 400e-9),
		fed(headline, bunCorkedName, 3e6, 300e-9), {key: key{feedSection, headline, bunPublishName}, err: skipped("Bun")},
		fed(packedPrefix+ints, ours, 6e6, 0),
		fed(texts, ours, 8e5, 0), fed(texts, natsName, 7e5, 0), fed(texts, socketName, 1e6, 0),
		fed(blobs, ours, 1e4, 0), fed(blobs, natsName, 2e4, 0),
		{key: key{otherSection, goClient, ours}, err: errors.New("it | broke")},
	}, false)
	for _, row := range []string{
		"| 8 clients: 2.5× the fastest peer | 3.5× Centrifuge (no figure for Bun, publish) | yes |",
		"peer's CPU | 0.5× NATS (no figure for Bun, publish) | **no** |",
		"| packed ints: 2× the fastest peer | 1.5× Centrifuge (no figure for Bun, publish) | **no** |",
		"| 32 KiB bytes | deliveries/s | 10 k | NATS: 20 k |",
		"; 0.8× bare socket | yes |",
		"| 32 KiB bytes: 2× the fastest peer, or 0.7× the bare socket | not measured | unknown |",
		"| The Go client: 3 M signals/s | failed | **no** |",
		"| 8 clients | 14 M | 3 M | skipped | 2 M | 4 M |  | 3.5× |",
		`| Go client | failed: it \| broke |`,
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
	writeReport(&report, "", results{fed(headline, ours, 14e6, 50e-9), fed(headline, natsName, 2e6, 100e-9)}, true)
	text := report.String()
	if !strings.Contains(text, "Targets not met: 1 of 2") || !strings.Contains(text, "peer's CPU | 0.5× NATS") || strings.Contains(text, "2.5× the fastest") {
		t.Errorf("the report is:\n%s", text)
	}
}

func TestRoundsAreComparedInPairs(t *testing.T) {
	inRounds := func(system string, rates ...float64) result {
		r := result{key: key{otherSection, chain, system}}
		for _, rate := range rates {
			r.rounds = append(r.rounds, figures{signalRate: rate})
		}
		return r
	}
	var report strings.Builder
	writeReport(&report, "", results{inRounds(ours, 100, 420, 900), inRounds(nodeREDName, 10, 40, 30)}, false)
	for _, text := range []string{"| 10.5× (10× to 30×) Node-RED | **no** |", "signals/s 420 (100 to 900)"} {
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
		{"", results{fed(texts, ours, 1e6, 1), fed(texts, natsName, 2e6, 1), {key: key{feedSection, texts, bunCorkedName}, err: skipped("Bun")}}},
		{"sighost", results{fed(texts, ours, 4e6, 1)}},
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
	want := regexp.MustCompile(`(?s)^before\n.*\| 1 KiB strings \| 4 M \| skipped \|  \| 2 M \|.*\nafter\n$`)
	if !want.Match(text) || strings.Contains(string(text), "old\n") {
		t.Errorf("the page is:\n%s", text)
	}
}

func TestAFullRunJudgesEveryTarget(t *testing.T) {
	var all results
	for _, c := range selectCases(regexp.MustCompile("")) {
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
