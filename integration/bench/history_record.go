package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const (
	readings = "readings"
	// recordSteps is long beside the last commit, which is waited for.
	recordSteps = 10
	// scrapeInterval is long, because each look at the metrics takes milliseconds of the CPU that is measured.
	scrapeInterval = 25 * time.Millisecond
)

// payloads returns 2 MiB of JSON texts, which both systems are sent again and again.
func payloads(shape string) (texts [][]byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for n, size := int64(0), 0; size < 2<<20; n++ {
		text := appendInt(nil, random.Int64N(typical))
		if shape == readings {
			text = freezerReading(random, n, keyName(int(n%100))).AppendJSON(nil)
		}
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

// publisherType is a capsule that emits the payloads of a shape for each signal that it gets. Like
// the peer's publisher, it is a process of its own that has them ready.
var publisherType = capsule.Type{
	Name: "bench_publisher", Inputs: []string{capsule.Default}, Outputs: []string{capsule.Default},
	Properties: []capsule.Property{capsule.String("shape", "Of the payloads.")},
	New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
		var batch value.Batch
		for _, text := range payloads(p.String("shape")) {
			if err := batch.AddSignal(text); err != nil {
				return nil, err
			}
		}
		return capsule.HandlerFunc(func(string, value.Value) { ctx.Output(capsule.Default).EmitBatch(batch) }), nil
	},
}

// recordInHistory counts signals until they are synced. A history never holds up its source, so the sender does that.
func recordInHistory(shape string, overHTTP bool) measure {
	return func(s *stage) (figures, error) {
		texts := payloads(shape)
		source, lines := step{name: sourceName, kind: "bench_publisher", properties: properties{"shape": shape}}, []byte("1")
		if overHTTP {
			source, lines = step{name: sourceName, kind: "relay"}, bytes.Join(texts, []byte("\n"))
		}
		if err := s.write(serviceFiles("project", serviceName, source)); err != nil {
			return nil, err
		}
		address, err := startSighost(s, "project", "--module", "history", "--module", self())
		if err != nil {
			return nil, err
		}
		c, err := s.connect(address)
		if err != nil {
			return nil, err
		}
		h := &historyHost{stage: s, client: c, address: address}
		sent := 0.0
		round := func() error {
			if _, err := c.Send(s.ctx, entry, bytes.NewReader(lines)); err != nil {
				return err
			}
			// Two rounds may be on their way while the next is sent, which a tap has room for.
			for deadline := time.Now().Add(patience); !h.hasRoomAfter(sent - float64(len(texts))); s.sleep(scrapeInterval) {
				if time.Now().After(deadline) || s.ctx.Err() != nil {
					return errors.New("the history fell behind")
				}
			}
			sent += float64(len(texts))
			return nil
		}
		return timeRecording(s, len(texts), round, func() int64 { return int64(h.metric("history_saved_total")) })
	}
}

// hasRoomAfter reports whether so many signals have arrived, and the history's memory has room for more.
func (h *historyHost) hasRoomAfter(signals float64) bool {
	metrics := h.get("/metrics")
	return metricIn(metrics, "history_received_total") >= signals && metricIn(metrics, "history_buffer_bytes") < 32<<20
}

// get returns the body of a path, or nothing.
func (h *historyHost) get(path string) string {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + h.address + path)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func (h *historyHost) metric(name string) float64 { return metricIn(h.get("/metrics"), name) }

// metricIn returns 0 for one that is not there.
func metricIn(metrics, name string) float64 {
	_, rest, _ := strings.Cut(metrics, "\nsighost_"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	figure, _ := strconv.ParseFloat(text, 64)
	return figure
}

// recordInJetStream syncs a file store each second, as the history does. It gets the fastest use that
// loses nothing: only each 1,000th message asks for an acknowledgement, and several of those may be open.
func recordInJetStream(shape string) measure {
	return func(s *stage) (figures, error) {
		conn, err := startJetStream(s)
		if err != nil {
			return nil, err
		}
		streams, err := conn.JetStream(nats.PublishAsyncMaxPending(8))
		if err != nil {
			return nil, err
		}
		subject, texts := topicName(0), payloads(shape)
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
}
