package flow_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// countedReason counts how often it is put into words.
type countedReason struct{ worded *atomic.Int64 }

func (r countedReason) Error() string {
	r.worded.Add(1)
	return "too odd"
}

func startRejecting(t *testing.T, links ...terminal.Link) (g *flow.Graph, log func() string, worded *atomic.Int64) {
	worded = new(atomic.Int64)
	picky := node("picky", func(ctx capsule.Context, _ value.Value) { ctx.Reject(countedReason{worded}) })
	picky.Type.FailureOutput = capsule.Default
	var lines strings.Builder
	var mu sync.Mutex
	g = startSpec(t, flow.Spec{Nodes: []flow.Node{picky, relay("sink")}, Links: links, Log: hclog.New(&hclog.LoggerOptions{Output: &lines, Mutex: &mu})})
	return g, func() string {
		mu.Lock()
		defer mu.Unlock()
		return lines.String()
	}, worded
}

func TestFailuresAreLoggedOnceAndThenSummedEachMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, log, worded := startRejecting(t)
		inject(t, g, "picky", count(1000)...)
		if worded.Load() != 1 || strings.Count(log(), "\n") != 1 || !strings.Contains(log(), `reason="too odd"`) {
			t.Fatalf("the reason was worded %d times, and the log is:\n%s", worded.Load(), log())
		}
		pass(time.Minute)
		inject(t, g, "picky", 1, 2)
		if got, want := g.Failures()["picky"], (flow.Failures{Count: 1002, Time: time.Now(), Reason: "too odd"}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		g.Stop(stopLimit)
		if got := log(); strings.Count(got, "\n") != 3 || !strings.Contains(got, "count=999") || !strings.Contains(got, "count=2") {
			t.Errorf("the log is:\n%s", got)
		}
	})
}

func TestFailuresAreNotLoggedWhileTheirOutputIsWired(t *testing.T) {
	g, log, _ := startRejecting(t, terminal.Link{From: end("picky"), To: end("sink")})
	inject(t, g, "picky", 1, 2)
	if g.Failures()["picky"].Count != 2 || log() != "" {
		t.Errorf("got %+v, and the log %q", g.Failures(), log())
	}
}

func BenchmarkReject(b *testing.B) {
	reason := countedReason{new(atomic.Int64)}
	g := start(b, nil, node("picky", func(ctx capsule.Context, _ value.Value) { ctx.Reject(reason) }))
	batch := batchOf(count(1024)...)
	for b.Loop() {
		_ = g.Inject(b.Context(), end("picky"), batch)
	}
	b.ReportMetric(float64(b.N*batch.Len())/b.Elapsed().Seconds(), "signals/s")
}
