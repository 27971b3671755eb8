package engine

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

const manyKeys = 100_000

func keyedProject(b *testing.B, keep bool) string {
	return moduletest.WriteProject(b, "", map[string]string{"services/s.yaml": fmt.Sprintf(`keep_state: %v
capsules:
  reading: {type: transform, expression: {key: input.id, temp: input.t / 10}}
  warm: {type: alarm, from: reading, key: input.key, raise: input.temp > 1000, for: 2m}
`, keep)})
}

// openKeeping returns a running engine with the default state folder, and what closes both.
func openKeeping(tb testing.TB, dir string) (*Engine, func()) {
	log := hclog.NewNullLogger()
	folder, err := state.Open(filepath.Join(dir, state.DefaultName), false, log)
	if err != nil {
		tb.Fatal(err)
	}
	e, err := open(dir, capsules.Builtin(), log)
	if err == nil {
		err = e.KeepState(folder)
	}
	if err != nil {
		tb.Fatal(err)
	}
	e.Begin(true)
	return e, func() {
		e.Close()
		folder.Close()
	}
}

// readings has one for each key, in batches.
func readings(round int) (batches []value.Batch) {
	for id := range manyKeys {
		if id%1000 == 0 {
			batches = append(batches, value.Batch{})
		}
		reading := value.MapOf(value.Pair("id", value.String(fmt.Sprint("freezer-", id))), value.Pair("t", value.Int(int64(round))))
		batches[id/1000].Add(reading)
	}
	return batches
}

// send returns the longest that a batch took.
func send(b *testing.B, e *Engine, batches []value.Batch) (longest time.Duration) {
	for _, batch := range batches {
		began := time.Now()
		err := e.Inject(b.Context(), terminal.Ref{Service: "s", Instance: "reading", Terminal: terminal.Default}, batch)
		if err != nil {
			b.Fatal(err)
		}
		longest = max(longest, time.Since(began))
	}
	return longest
}

// Every key changes between any two snapshots, which is the worst case.
func BenchmarkKeepingState(b *testing.B) {
	var rounds [][]value.Batch
	for round := range 7 {
		rounds = append(rounds, readings(round))
	}
	for _, keep := range []bool{false, true} {
		b.Run(fmt.Sprint("keep=", keep), func(b *testing.B) {
			e, closeAll := openKeeping(b, keyedProject(b, keep))
			defer closeAll()
			send(b, e, rounds[0])
			var longest time.Duration
			for n := 1; b.Loop(); n++ {
				longest = max(longest, send(b, e, rounds[n%len(rounds)]))
			}
			b.ReportMetric(float64(b.N*manyKeys)/b.Elapsed().Seconds(), "signals/s")
			b.ReportMetric(longest.Seconds()*1000, "longest-ms")
		})
	}
}

func BenchmarkStartWithManyKeys(b *testing.B) {
	dir := keyedProject(b, true)
	e, closeAll := openKeeping(b, dir)
	send(b, e, readings(0))
	closeAll()
	for b.Loop() {
		_, closeAll := openKeeping(b, dir)
		b.StopTimer()
		closeAll()
		b.StartTimer()
	}
}

func BenchmarkApplyWithManyKeys(b *testing.B) {
	e, closeAll := openKeeping(b, keyedProject(b, true))
	defer closeAll()
	send(b, e, readings(0))
	for n := 0; b.Loop(); n++ {
		patch := fmt.Appendf(nil, `{"capsules":{"warm":{"raise":"input.temp > %d"}}}`, 2000+n)
		_, _, err := e.Project().PutService(project.Edit{Name: "s", Body: patch, Patch: true})
		if err == nil {
			_, err = e.ApplyService(b.Context(), "s", false)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
