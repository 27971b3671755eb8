package capsules_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// chain starts instances, given as a type and its properties in turn, each linked to the next.
// If kept is set, their state is taken as often as the host does.
func chain(tb testing.TB, kept bool, stages ...string) *flow.Graph {
	tb.Helper()
	return chainWith(tb, flow.Spec{Commit: func(cut flow.Cut) { cut.Done(true) }, KeepsState: func() bool { return kept }}, stages...)
}

func chainWith(tb testing.TB, spec flow.Spec, stages ...string) *flow.Graph {
	tb.Helper()
	for i := 0; i < len(stages); i += 2 {
		node, err := configure(stages[i], stages[i+1])
		if err != nil {
			tb.Fatal(err)
		}
		node.Name = fmt.Sprint("n", i/2)
		if i > 0 {
			from := terminal.End{Instance: spec.Nodes[i/2-1].Name, Terminal: d}
			spec.Links = append(spec.Links, terminal.Link{From: from, To: terminal.End{Instance: node.Name, Terminal: d}})
		}
		spec.Nodes = append(spec.Nodes, node)
	}
	graph, err := flow.New(spec)
	if err == nil {
		err = graph.Start(tb.Context())
	}
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { graph.Stop(time.Minute) })
	return graph
}

func feed(tb testing.TB, graph *flow.Graph, batch value.Batch) {
	if err := graph.Inject(tb.Context(), terminal.End{Instance: "n0", Terminal: d}, batch); err != nil {
		tb.Fatal(err)
	}
}

// jsonReadings returns a reading of about 120 bytes for each device, in a fixed random order.
func jsonReadings(count, devices int) [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	lines := make([][]byte, count)
	for i, place := range random.Perm(count) {
		lines[place] = fmt.Appendf(nil, `{"device":"freezer-%06d","ts":%d,"temp_f":%.1f,"humidity":%.2f,"battery":%d,"door":false,"site":"north-2"}`,
			i%devices, 1792053000000+int64(i), random.Float64()*20-10, random.Float64()*100, random.IntN(100))
	}
	return lines
}

const (
	batchSize = 500
	toCelsius = `{"expression":"{key: input.device, celsius: (input.temp_f - 32) * 5 / 9}"}`
	tooWarm   = `{"key":"input.key","raise":"input.celsius > -15","clear":"input.celsius < -17","for_ms":120000}`
)

func batchesOf(tb testing.TB, lines [][]byte) []value.Batch {
	batches := make([]value.Batch, len(lines)/batchSize)
	for i, line := range lines {
		if err := batches[i/batchSize].AddSignal(line); err != nil {
			tb.Fatal(err)
		}
	}
	return batches
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// reportCPU counts all threads, the collector's too.
func reportCPU(b *testing.B, before time.Duration) {
	b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
}

// BenchmarkReadings parses, converts and filters.
func BenchmarkReadings(b *testing.B) {
	lines := jsonReadings(10_000, 10_000)
	graph := chain(b, false, "transform", toCelsius, "filter", `{"condition":"input.celsius > -15"}`)
	defer reportCPU(b, cpuTime(b))
	var batch value.Batch
	for i := 0; b.Loop(); i++ {
		if err := batch.AddSignal(lines[i%len(lines)]); err != nil {
			b.Fatal(err)
		}
		if batch.Len() == batchSize {
			feed(b, graph, batch)
			batch.Reset()
		}
	}
}

// runBatches makes one operation a signal.
func runBatches(b *testing.B, graph *flow.Graph, batches []value.Batch) {
	for _, batch := range batches {
		feed(b, graph, batch)
	}
	defer reportCPU(b, cpuTime(b))
	for i := 0; b.Loop(); i++ {
		if i%batchSize != 0 {
			continue
		}
		feed(b, graph, batches[i/batchSize%len(batches)])
	}
}

// BenchmarkKeyedAlarm has a quarter of its signals start or cancel an alarm's wait.
func BenchmarkKeyedAlarm(b *testing.B) {
	for _, keys := range []int{1000, 10_000, 100_000} {
		for _, kept := range []bool{false, true} {
			b.Run(fmt.Sprintf("keys=%d/kept=%v", keys, kept), func(b *testing.B) {
				runBatches(b, chain(b, kept, "transform", toCelsius, "alarm", tooWarm), batchesOf(b, jsonReadings(200_000, keys)))
			})
		}
	}
}

var keyedTypes = map[string]string{
	"alarm":        `{"key":"input.device","raise":"input.temp_f > -99","for_ms":3600000}`,
	"watchdog":     `{"key":"input.device","after_ms":3600000}`,
	"window":       `{"key":"input.device","value":"input.temp_f","interval_ms":3600000}`,
	"counter":      `{"key":"input.device","report_interval_ms":3600000}`,
	"accumulate":   `{"key":"input.device","initial":0,"update":"state + input.temp_f"}`,
	"state_change": `{"key":"input.device","condition":"input.temp_f > 9"}`,
}

func BenchmarkKeyed(b *testing.B) {
	batches := batchesOf(b, jsonReadings(50_000, 10_000))
	for name, properties := range keyedTypes {
		b.Run(name, func(b *testing.B) { runBatches(b, chain(b, true, name, properties), batches) })
	}
}

// BenchmarkTakingState makes one operation a round of signals and a snapshot, and reports the snapshot's share.
func BenchmarkTakingState(b *testing.B) {
	const keys = 100_000
	batches := batchesOf(b, jsonReadings(keys, keys))
	for name, properties := range keyedTypes {
		b.Run(name, func(b *testing.B) {
			graph := chain(b, true, name, properties)
			var spent time.Duration
			for b.Loop() {
				for _, batch := range batches {
					feed(b, graph, batch)
				}
				before := cpuTime(b)
				if err := graph.Commit(b.Context()); err != nil {
					b.Fatal(err)
				}
				spent += cpuTime(b) - before
			}
			b.ReportMetric(float64(spent)/float64(b.N*keys), "cpu-ns/key")
		})
	}
}

func BenchmarkFailures(b *testing.B) {
	runBatches(b, chain(b, false, "filter", `{"condition":"input.t > 80"}`), batchesOf(b, jsonReadings(10_000, 10_000)))
}

func heapBytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// bytesPerKey includes the alarm's last value, of about 100 bytes.
func bytesPerKey(tb testing.TB, name string, batches []value.Batch) int {
	graph := chain(tb, false, name, keyedTypes[name])
	before := heapBytes()
	for _, batch := range batches {
		feed(tb, graph, batch)
	}
	perKey := (heapBytes() - before) / (len(batches) * batchSize)
	runtime.KeepAlive(batches)
	return perKey
}

func BenchmarkBytesPerKey(b *testing.B) {
	batches := batchesOf(b, jsonReadings(100_000, 100_000))
	for name := range keyedTypes {
		b.Run(name, func(b *testing.B) {
			b.ReportMetric(float64(bytesPerKey(b, name, batches)), "B/key")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func TestAKeyTakesUnder500Bytes(t *testing.T) {
	batches := batchesOf(t, jsonReadings(10_000, 10_000))
	for name := range keyedTypes {
		if got := bytesPerKey(t, name, batches); got < 50 || got >= 500 {
			t.Errorf("%s takes %d bytes a key", name, got)
		}
	}
}

// BenchmarkConvert is the service's share of the readings: they arrive parsed.
func BenchmarkConvert(b *testing.B) {
	const convert = `{"expression":"{key: input.device, celsius: (input.temp_f - 32) / 1.8, humidity: input.humidity, time: input.ts}"}`
	graph := chain(b, false, "relay", `{}`, "transform", convert, "filter", `{"condition":"input.celsius > -15"}`)
	runBatches(b, graph, batchesOf(b, jsonReadings(10_000, 10_000)))
}

// BenchmarkOwnTime sets readings with a time of their own beside the same without, from parsing on.
// Their time is that at which they are sent.
func BenchmarkOwnTime(b *testing.B) {
	const devices = 5000
	for job, stages := range map[string][]string{
		"alarm":  {"transform", toCelsius, "alarm", tooWarm},
		"window": {"transform", toCelsius, "window", `{"key":"input.key","value":"input.celsius"}`},
	} {
		for _, kind := range []string{"none", "unix", "rfc3339"} {
			b.Run(job+"/"+kind, func(b *testing.B) {
				stages := stages
				if kind != "none" {
					stages = append([]string{"timestamp", `{"time":"input.ts"}`}, stages...)
				}
				graph, lines := chain(b, true, stages...), jsonReadings(devices, devices)
				heads, tails := make([][]byte, devices), make([][]byte, devices)
				for i, line := range lines {
					at := bytes.Index(line, []byte(`"ts":`)) + len(`"ts":`)
					heads[i], tails[i] = line[:at], line[at+13:]
				}
				defer reportCPU(b, cpuTime(b))
				var batch value.Batch
				var line, now []byte
				for i := 0; b.Loop(); i++ {
					if batch.Len() == 0 && kind == "rfc3339" {
						now = time.Now().UTC().AppendFormat(now[:0], `"2006-01-02T15:04:05.000Z"`)
					} else if batch.Len() == 0 {
						now = strconv.AppendInt(now[:0], time.Now().UnixMilli(), 10)
					}
					line = append(append(append(line[:0], heads[i%devices]...), now...), tails[i%devices]...)
					if err := batch.AddSignal(line); err != nil {
						b.Fatal(err)
					}
					if batch.Len() == batchSize {
						feed(b, graph, batch)
						batch.Reset()
					}
				}
			})
		}
	}
}
