package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
)

// The cases of the history.
const (
	recordInts     = "history, recording ints"
	recordReadings = "history, recording readings that are already values"
	recordInjected = "history, parsing and recording JSON readings sent over HTTP"
	dayInSteps     = "history, a day at 10 Hz as 1,000 steps"
	oneKey         = "history, a day of one key among 1,000"
	denseSize      = "history, size of readings at 10 Hz"
	sparseSize     = "history, size of slow readings on 200 terminals"
	smallHistory   = "history of a tenth of a week at 10 Hz"
	largeHistory   = "history of a week at 10 Hz"

	jetStreamName = "NATS JetStream"
	recorderName  = "examples/recorder"

	day  = 24 * time.Hour
	week = 7 * day
)

var (
	dense  = past{terminals: 1, keys: 1, interval: 100 * time.Millisecond, length: 6 * time.Hour}
	sparse = past{terminals: 200, keys: 1, interval: 10 * time.Second, length: 2 * time.Hour}
)

func historyCases() []benchCase {
	c := func(name, system string, m measure) benchCase { return benchCase{key{otherSection, name, system}, m} }
	return []benchCase{
		c(recordInts, ours, recordInHistory(ints, false)),
		c(recordInts, jetStreamName, recordInJetStream(ints)),
		c(recordReadings, ours, recordInHistory(readings, false)),
		c(recordReadings, jetStreamName, recordInJetStream(readings)),
		c(recordInjected, ours, recordInHistory(readings, true)),
		c(dayInSteps, ours, thousandSteps(day)),
		c(denseSize, ours, historySize(dense)),
		c(denseSize, recorderName, recorderSize(dense)),
		c(sparseSize, ours, historySize(sparse)),
		c(sparseSize, recorderName, recorderSize(sparse)),
		c(smallHistory, ours, growth(week/10)),
		c(largeHistory, ours, growth(week)),
		c(oneKey, ours, readOneKey),
	}
}

func historyTargets() []target {
	noWorse := func(what string, m *metric) target {
		return ratio("Ten times the history: "+what+" no worse, give or take 25%", key{otherSection, largeHistory, ours}, m, atMost(1.25), ownCase(smallHistory, "a tenth's"))
	}
	return []target{
		relative("Recording ints: 2× JetStream", otherSection, recordInts, signalRate, atLeast(2), jetStreamName),
		relative("Recording readings that are already values: 2× JetStream", otherSection, recordReadings, signalRate, atLeast(2), jetStreamName),
		ratio("Parsing and recording JSON readings sent over HTTP: 2× JetStream", key{otherSection, recordInjected, ours}, signalRate, atLeast(2),
			fastestOf(otherSection, recordReadings, signalRate)),
		absolute("A day at 10 Hz as 1,000 steps: under 100 ms", dayInSteps, p50, atMost(0.1)),
		absolute("A week at 10 Hz as 1,000 steps: under 300 ms", largeHistory, allInSteps, atMost(0.3)),
		absolute("A day of one key among 1,000: under 300 ms", oneKey, p50, atMost(0.3)),
		relative("Readings at 10 Hz: a tenth of the recorder's size", otherSection, denseSize, diskPerSignal, atMost(0.1), recorderName),
		relative("Slow readings on 200 terminals: a tenth of the recorder's size", otherSection, sparseSize, diskPerSignal, atMost(0.1), recorderName),
		noWorse("the last hour", lastHour), noWorse("the start", startTime), noWorse("the memory", memory),
	}
}

// historyHost is a host whose terminals have a past.
type historyHost struct {
	*stage
	client  *client.Client
	address string
	past    past
	begin   time.Time
}

func pastRef(index int) terminal.Ref {
	return terminal.Ref{Service: serviceName, Instance: fmt.Sprint("freezer", index), Terminal: capsule.Default}
}

// startPast runs a host with the module that the flags name, which is to record p.
func startPast(s *stage, p past, flags ...string) (*historyHost, error) {
	service := fmt.Sprintf("capsules:\n  %s: {type: relay}\n", sourceName)
	for i := range p.terminals {
		service += fmt.Sprintf("  %s: {type: bench_past, from: %s, seed: %d}\n", pastRef(i).Instance, sourceName, i)
	}
	if err := s.write(map[string]string{"project/services/" + serviceName + ".yaml": service}); err != nil {
		return nil, err
	}
	address, err := startSighost(s, "project", append(flags, "--module", self())...)
	if err != nil {
		return nil, err
	}
	c, err := s.connect(address)
	return &historyHost{s, c, address, p, time.Now().Add(-p.length).Truncate(time.Second)}, err
}

// loadHistory records p. After each turn of it the module is restarted, which seals what a running one seals by age.
func loadHistory(s *stage, p past, turn time.Duration) (*historyHost, error) {
	h, err := startPast(s, p, "--module", "history", "--set", "history.keep=8d")
	if err != nil {
		return nil, err
	}
	for from := time.Duration(0); from < p.length && err == nil; from += turn {
		err = h.emit(from, from+turn, h.hasRecorded)
		if err == nil {
			_, err = h.restart()
		}
	}
	if err != nil {
		return nil, err
	}
	return h, h.verifyKept()
}

// hasRecorded reports whether the history has the last signal before a time, and room for more.
func (h *historyHost) hasRecorded(until time.Time) bool {
	for i := range h.past.terminals {
		newest, _, err := h.query(pastRef(i), client.HistoryQuery{From: fmt.Sprint(until.Add(-h.past.interval).UnixMilli())})
		if err != nil || !strings.Contains(newest, `"value":`) {
			return false
		}
	}
	return h.metric("history_buffer_bytes") < 32<<20
}

// emit makes a part of the past, in slices that a tap has room for. arrived says whether all before a time has been taken.
func (h *historyHost) emit(from, to time.Duration, arrived func(until time.Time) bool) error {
	slice := h.past.interval * time.Duration(20_000/h.past.terminals)
	for ; from < to; from += slice {
		start, end := h.begin.Add(from), h.begin.Add(min(from+slice, to))
		order := fmt.Sprintf("[%d,%d,%d,%d]", start.UnixMilli(), end.UnixMilli(), h.past.interval.Milliseconds(), h.past.keys)
		if _, err := h.client.Send(h.ctx, entry, strings.NewReader(order)); err != nil {
			return err
		}
		if !h.eventually(patience, func() bool { return arrived(end) }) {
			return errors.New("the signals were not recorded")
		}
	}
	return nil
}

func (h *historyHost) verifyKept() error {
	list, err := h.client.HistoryList(h.ctx)
	var kept int64
	for _, t := range list.Terminals {
		if t.Terminal != entry.String() {
			kept += t.Signals
		}
	}
	if err == nil && kept != h.past.signals() {
		err = fmt.Errorf("%d of %d signals are kept", kept, h.past.signals())
	}
	return err
}

func (h *historyHost) query(ref terminal.Ref, q client.HistoryQuery) (text string, took time.Duration, err error) {
	began := time.Now()
	answer, err := h.client.History(h.ctx, ref, q)
	if err != nil {
		return "", 0, err
	}
	defer answer.Close()
	var body strings.Builder
	_, err = io.Copy(&body, answer)
	return body.String(), time.Since(began), err
}

// timeQuery returns the median time of a query over the newest part of the past, whose answer must have so many rows.
func (h *historyHost) timeQuery(span time.Duration, q client.HistoryQuery, rows int) (float64, error) {
	end := h.begin.Add(h.past.length)
	q.From, q.To = fmt.Sprint(end.Add(-span).UnixMilli()), fmt.Sprint(end.UnixMilli())
	times := make([]time.Duration, 9)
	for i := range times {
		text, took, err := h.query(pastRef(0), q)
		if err != nil {
			return 0, err
		}
		// A span that does not begin with a step has one more.
		if found := strings.Count(text, `"t":`); found < rows || found > rows+1 {
			return 0, fmt.Errorf("the answer has %d rows, not %d", found, rows)
		}
		times[i] = took
	}
	return percentile(times, 50), nil
}

// restart returns how long the module's start took.
func (h *historyHost) restart() (time.Duration, error) {
	if _, err := h.client.Manage().StopModule(h.ctx, "history"); err != nil {
		return 0, err
	}
	began := time.Now()
	_, err := h.client.Manage().StartModule(h.ctx, "history")
	return time.Since(began), err
}

func thousandSteps(span time.Duration) measure {
	return func(s *stage) (figures, error) {
		h, err := loadHistory(s, past{terminals: 1, keys: 1, interval: 100 * time.Millisecond, length: span}, span)
		if err != nil {
			return nil, err
		}
		took, err := h.timeQuery(span, client.HistoryQuery{Step: (span / 1000).String()}, 1000)
		return figures{p50: took}, err
	}
}

// readOneKey has each key report every 10 s.
func readOneKey(s *stage) (figures, error) {
	h, err := loadHistory(s, past{terminals: 1, keys: 1000, interval: 10 * time.Millisecond, length: day}, day)
	if err != nil {
		return nil, err
	}
	took, err := h.timeQuery(day, client.HistoryQuery{Key: keyName(500)}, 8640)
	return figures{p50: took}, err
}

// growth measures what might grow with the length of the past.
func growth(length time.Duration) measure {
	return func(s *stage) (figures, error) {
		h, err := loadHistory(s, past{terminals: 1, keys: 1, interval: 100 * time.Millisecond, length: length}, length)
		starts := make([]time.Duration, 9)
		for i := 0; i < len(starts) && err == nil; i++ {
			starts[i], err = h.restart()
		}
		if err != nil {
			return nil, err
		}
		took, err := h.timeQuery(time.Hour, client.HistoryQuery{}, 36_000)
		if err != nil {
			return nil, err
		}
		modules, err := h.client.Manage().Modules(s.ctx)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(modules, func(m manage.Module) bool { return m.Name == "history" })
		pss, err := pssBytes([]int{modules[i].PID})
		if err != nil {
			return nil, err
		}
		whole, err := h.timeQuery(length, client.HistoryQuery{Step: (length / 1000).String()}, 1000)
		return figures{lastHour: took, allInSteps: whole, startTime: percentile(starts, 50), memory: pss}, err
	}
}

func historySize(p past) measure {
	return func(s *stage) (figures, error) {
		if _, err := loadHistory(s, p, p.length/12); err != nil {
			return nil, err
		}
		return sizeOf(s.path("project/.state/modules/history"), p)
	}
}

func recorderSize(p past) measure {
	return func(s *stage) (figures, error) {
		build := exec.CommandContext(s.ctx, "go", "build", "-o", s.path("sig-recorder"), "./examples/recorder")
		build.Dir = s.root
		if output, err := build.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("cannot build the recorder: %w: %s", err, output)
		}
		h, err := startPast(s, p, "--module", s.path("sig-recorder"), "--set", "recorder.dir="+s.path("recordings"))
		if err != nil {
			return nil, err
		}
		err = h.emit(0, p.length, func(until time.Time) bool {
			each := fmt.Sprintf(`"signals":%d,"lost":0`, until.Sub(h.begin)/p.interval)
			return strings.Count(h.get("/recorder"), each) == p.terminals
		})
		if err != nil {
			return nil, err
		}
		return sizeOf(s.path("recordings"), p)
	}
}

func sizeOf(dir string, p past) (figures, error) {
	var bytes int64
	err := filepath.Walk(dir, func(_ string, file fs.FileInfo, err error) error {
		if err == nil && !file.IsDir() {
			bytes += file.Size()
		}
		return err
	})
	return figures{diskPerSignal: float64(bytes) / float64(p.signals())}, err
}
