package alarms

import (
	"fmt"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/engine"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// startCold runs one keyed alarm with its state on disk. feed gives each key a reading; those that raised says are warm.
func startCold(b *testing.B, severity string, keys int, raised func(key int) bool) (l *List, feed func()) {
	dir := moduletest.WriteProject(b, "", map[string]string{
		"services/cold.yaml": "capsules:\n  warm: {type: alarm, key: input.id, raise: input.temp > 0, severity: " + severity + "}",
	})
	files, err := project.Open(dir, project.Options{Types: capsules.Builtin()})
	must(b, err)
	folder, err := state.Open(b.TempDir(), true, hclog.NewNullLogger())
	must(b, err)
	b.Cleanup(folder.Close)
	e := engine.New(files, hclog.NewNullLogger())
	b.Cleanup(e.Close)
	must(b, e.KeepState(folder))
	l, err = Join(b.Context(), e, func(*state.Record, value.Batch) {}, "")
	must(b, err)
	e.Begin(true)

	batches := make([]value.Batch, (keys-1)/manage.InjectSliceSignals+1)
	for key := range keys {
		temp := map[bool]int64{false: -18, true: 4}[raised(key)]
		batches[key/manage.InjectSliceSignals].Add(value.MapOf(value.Pair("id", value.String(fmt.Sprint("freezer-", key))), value.Pair("temp", value.Int(temp))))
	}
	input := terminal.Ref{Service: "cold", Instance: "warm", Terminal: capsule.Default}
	feed = func() {
		for _, batch := range batches {
			_, err := e.InjectPiece(b.Context(), input, engine.Piece{Values: batch, MoreFollows: true})
			must(b, err)
		}
	}
	feed()
	must(b, e.Inject(b.Context(), input, batches[0]))
	return l, feed
}

// BenchmarkSignalsThatChangeNoAlarm has a tenth of its keys raised.
func BenchmarkSignalsThatChangeNoAlarm(b *testing.B) {
	const keys = 10_000
	for _, severity := range []string{"none", "warning"} {
		b.Run(severity, func(b *testing.B) {
			_, feed := startCold(b, severity, keys, func(key int) bool { return key%10 == 0 })
			for b.Loop() {
				feed()
			}
			b.ReportMetric(float64(b.N)*keys/b.Elapsed().Seconds(), "signals/s")
		})
	}
}

func BenchmarkFirstPageOf100000(b *testing.B) {
	l, _ := startCold(b, "warning", 100_000, func(int) bool { return true })
	for b.Loop() {
		page, err := l.Page(b.Context(), admin, manage.AlarmQuery{})
		if err != nil || page.Total != 100_000 {
			b.Fatal(page.Total, err)
		}
	}
}

func BenchmarkAcknowledging100000(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		l, _ := startCold(b, "warning", 100_000, func(int) bool { return true })
		b.StartTimer()
		answer, err := l.Acknowledge(b.Context(), admin, manage.Acknowledge{Filter: new(manage.AlarmFilter), Through: new(int64(100_000))})
		if err != nil || len(answer.Acknowledged) != 100_000 {
			b.Fatal(len(answer.Acknowledged), err)
		}
	}
}
