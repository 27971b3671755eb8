package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const (
	recording     = "recording readings that are already values"
	jetStreamName = "NATS JetStream"
	// recordSteps is long beside the last commit, which is waited for.
	recordSteps = 16
	// scrapeInterval is long, because each look at the metrics takes milliseconds of the CPU that is measured.
	scrapeInterval = 25 * time.Millisecond
)

// payloads returns 2 MiB of JSON texts, which both systems are sent again and again.
func payloads() (texts [][]byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for n, size := int64(0), 0; size < 2<<20; n++ {
		text := freezerReading(random, n, keyName(int(n%100))).AppendJSON(nil)
		texts, size = append(texts, text), size+len(text)
	}
	return texts
}

// timeRecording calls round until the time is up, and then waits until all that it has sent is stored.
func timeRecording(s *stage, each int, round func() error, stored func() int64) (figures, error) {
	s.nameProcesses()
	pids, began := s.pids(), time.Now()
	before, err := cpuTime(pids)
	var sent int64
	for err == nil && time.Since(began) < recordSteps*s.step {
		err = round()
		sent += int64(each)
	}
	if err != nil {
		return nil, err
	}
	complete := s.eventually(patience, func() bool {
		s.sleep(scrapeInterval)
		return stored() == sent
	})
	if !complete {
		return nil, fmt.Errorf("%d of %d signals were stored", stored(), sent)
	}
	took := time.Since(began)
	after, err := cpuTime(pids)
	return figures{signalRate: float64(sent) / took.Seconds(), cpuPerSignal: (after - before).Seconds() / float64(sent)}, err
}

// publisherType is a capsule that emits the payloads for each signal that it gets. Like
// the peer's publisher, it is a process of its own that has them ready.
var publisherType = capsule.Type{
	Name: "bench_publisher", Inputs: []string{capsule.Default}, Outputs: []string{capsule.Default},
	New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
		var batch value.Batch
		for _, text := range payloads() {
			if err := batch.AddSignal(text); err != nil {
				return nil, err
			}
		}
		return capsule.HandlerFunc(func(string, value.Value) { ctx.Output(capsule.Default).EmitBatch(batch) }), nil
	},
}

// recordInHistory counts signals until they are synced. A history never holds up its source, so the sender does that.
func recordInHistory(s *stage) (figures, error) {
	h, err := startHistoryHost(s, publisherType.Name)
	if err != nil {
		return nil, err
	}
	each, sent := len(payloads()), 0
	round := func() error {
		if _, err := h.client.Send(s.ctx, entry, strings.NewReader("1")); err != nil {
			return err
		}
		sent += each
		return h.awaitRoom(float64(sent - 2*each)) // Two rounds may be on their way while the next is sent.
	}
	return timeRecording(s, each, round, func() int64 { return int64(h.metrics().of("sighost_history_saved_total")) })
}

// awaitRoom waits until so many signals have arrived, and the history's memory has room for more.
func (h historyHost) awaitRoom(signals float64) error {
	for h.ctx.Err() == nil {
		page := h.metrics()
		if page.of("sighost_history_received_total") >= signals && page.of("sighost_history_buffer_bytes") < 32<<20 {
			return nil
		}
		h.sleep(scrapeInterval)
	}
	return errors.New("the history fell behind")
}

func (h historyHost) metrics() metricsPage { return scrape(h.stage, h.client.URL()) }

// recordInJetStream syncs a file store each second, as the history does. It gets the fastest use that
// loses nothing: only each 1,000th message asks for an acknowledgement, and several of those may be open.
func recordInJetStream(s *stage) (figures, error) {
	conn, err := startJetStream(s)
	if err != nil {
		return nil, err
	}
	streams, err := conn.JetStream(nats.PublishAsyncMaxPending(8))
	if err != nil {
		return nil, err
	}
	subject, texts := topic, payloads()
	_, err = streams.AddStream(&nats.StreamConfig{Name: "history", Subjects: []string{subject}, Storage: nats.FileStorage})
	if err != nil {
		return nil, err
	}
	round := func() (err error) {
		for i := 0; i < len(texts) && err == nil; i++ {
			if i%1000 == 0 {
				_, err = streams.PublishAsync(subject, texts[i], nats.StallWait(patience))
			} else {
				err = conn.Publish(subject, texts[i])
			}
		}
		return err
	}
	return timeRecording(s, len(texts), round, func() int64 {
		info, err := streams.StreamInfo("history")
		if err != nil {
			return 0
		}
		return int64(info.State.Msgs)
	})
}
