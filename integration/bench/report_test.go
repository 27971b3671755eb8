package main

import (
	"errors"
	"regexp"
	"strings"
	"testing"
)

func fed(name, system string, rate, cpu float64) result {
	return result{key: key{feedSection, name, system}, figures: figures{deliveryRate: rate, signalRate: rate / 8, cpuPerDelivery: cpu}}
}

func TestVerdictsFollowFromTheFigures(t *testing.T) {
	var report strings.Builder
	writeReport(&report, "", results{
		fed(headline, ours, 14e6, 50e-9), fed(headline, natsName, 2e6, 100e-9), fed(headline, centrifugeName, 4e6, 400e-9),
		{key: key{feedSection, headline, nodeREDName}, err: skipped("node")},
		fed(texts, ours, 8e5, 0), fed(texts, natsName, 7e5, 0), fed(texts, socketName, 1e6, 0),
		fed(blobs, ours, 1e4, 0), fed(blobs, natsName, 1e4, 0),
		{key: key{otherSection, goClient, ours}, err: errors.New("it | broke")},
	})
	for _, row := range []string{
		"| 8 clients: 3× NATS | 7× NATS | yes |",
		"| 8 clients: 4× the fastest peer | 3.5× Centrifuge (no figure for Node-RED) | **no** |",
		"CPU per delivery | 0.125× Centrifuge (no figure for Node-RED) | yes |",
		"; 0.8× bare socket | yes |",
		"| 32 KiB bytes: 2× the fastest peer, or 0.7× the bare socket | not measured | unknown |",
		"| The Go client: 3 M signals/s | failed | **no** |",
		"| 8 clients | 14 M | 2 M | 4 M | skipped |  |",
		`| Go client | sighost | failed: it \| broke |`,
	} {
		if !strings.Contains(report.String(), row) {
			t.Errorf("the report lacks %s\n%s", row, &report)
		}
	}
	if strings.Contains(report.String(), "idle") {
		t.Errorf("the report judges what was not run:\n%s", &report)
	}
}

func TestAFullRunJudgesEveryTarget(t *testing.T) {
	var all results
	for _, c := range selectCases(regexp.MustCompile("")) {
		r := result{key: c.key, figures: figures{}}
		for _, m := range metrics {
			r.figures[m] = 1
		}
		all = append(all, r)
	}
	for _, target := range targets() {
		if figure, verdict, ran := target.judge(all); !ran || verdict == "unknown" || strings.Contains(figure, "no figure") {
			t.Errorf("%s: %s", target.text, figure)
		}
	}
}
