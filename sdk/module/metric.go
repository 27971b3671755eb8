package module

import (
	"fmt"
	"slices"
	"sync/atomic"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/wire"
)

type metric struct {
	name, help string
	counter    bool
	read       func() float64
}

// Counter declares a figure that only rises, shown in /metrics as sighost_MODULE_NAME.
// By custom its name ends in _total.
func (m *Module) Counter(name, help string) *atomic.Uint64 {
	count := new(atomic.Uint64)
	m.addMetric(metric{name, help, true, func() float64 { return float64(count.Load()) }})
	return count
}

// Gauge declares a figure that rises and falls. read is called, on any goroutine, for each scrape.
func (m *Module) Gauge(name, help string, read func() float64) {
	m.addMetric(metric{name, help, false, read})
}

func (m *Module) addMetric(added metric) {
	if !wire.ValidName(added.name) {
		m.mistakes = append(m.mistakes, fmt.Errorf("the metric name %q is not %s", added.name, wire.NameRule))
	}
	if slices.ContainsFunc(m.metrics, func(other metric) bool { return other.name == added.name }) {
		m.mistakes = append(m.mistakes, fmt.Errorf("the metric %q is declared twice", added.name))
	}
	m.metrics = append(m.metrics, added)
}

func (m *Module) readMetrics() []*pb.Metric {
	read := make([]*pb.Metric, len(m.metrics))
	for i, declared := range m.metrics {
		read[i] = &pb.Metric{Name: declared.name, Help: wire.Text(declared.help), Counter: declared.counter, Value: declared.read()}
	}
	return read
}
