package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sighost/sighost/sdk/client"
)

const (
	readings = "readings"
	// recordSteps is long beside the last commit, which is waited for.
	recordSteps = 10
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
		s.sleep(10 * time.Millisecond)
		return stored() == sent
	})
	if !complete {
		return nil, fmt.Errorf("%d of %d signals were stored", stored(), sent)
	}
	took := time.Since(began)
	after, err := cpuTime(pids)
	return figures{signalRate: float64(sent) / took.Seconds(), cpuPerDelivery: (after - before).Seconds() / float64(sent)}, err
}

// recordInHistory injects JSON, and counts until it is synced. A history never holds up its source, so the sender does that.
func recordInHistory(shape string) measure {
	return func(s *stage) (figures, error) {
		if err := s.write(serviceFiles("project", serviceName, step{name: sourceName, kind: "relay"})); err != nil {
			return nil, err
		}
		address, err := startSighost(s, "project", "--module", "history")
		if err != nil {
			return nil, err
		}
		c, err := s.connect(address)
		if err != nil {
			return nil, err
		}
		h, texts := &historyHost{stage: s, client: c, address: address}, payloads(shape)
		lines := bytes.Join(texts, []byte("\n"))
		round := func() error {
			if _, err := c.Send(s.ctx, entry, bytes.NewReader(lines)); err != nil {
				return err
			}
			// Any query waits until the history has what was emitted.
			_, _, err := h.query(entry, client.HistoryQuery{From: "0", To: "0"})
			for s.ctx.Err() == nil && h.metric("history_buffer_bytes") > 32<<20 {
				s.sleep(10 * time.Millisecond)
			}
			return err
		}
		return timeRecording(s, len(texts), round, func() int64 { return int64(h.metric("history_saved_total")) })
	}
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

// metric returns 0 for one that is not there.
func (h *historyHost) metric(name string) (figure float64) {
	if match := regexp.MustCompile(`(?m)^sighost_` + name + `\S* (\S+)$`).FindStringSubmatch(h.get("/metrics")); match != nil {
		figure, _ = strconv.ParseFloat(match[1], 64)
	}
	return figure
}

// recordInJetStream syncs a file store each second, as the history does. It gets the fastest use that
// loses nothing: only each 1,000th message asks for an acknowledgement, and several of those may be open.
func recordInJetStream(shape string) measure {
	return func(s *stage) (figures, error) {
		config := fmt.Sprintf("listen: \"127.0.0.1:-1\"\njetstream {\nstore_dir: %q\nsync_interval: \"1s\"\n}\n", s.path("jetstream"))
		if err := s.write(map[string]string{"nats.conf": config}); err != nil {
			return nil, err
		}
		address, err := s.spawn(s.binary("bench/nats-server"), "-c", s.path("nats.conf")).await(`Listening for client connections on (\S+)`, patience)
		if err != nil {
			return nil, err
		}
		conn, err := nats.Connect(address, nats.NoReconnect())
		if err != nil {
			return nil, err
		}
		s.onClose(conn.Close)
		streams, err := conn.JetStream(nats.PublishAsyncMaxPending(8))
		if err != nil {
			return nil, err
		}
		subject, texts := topicName(0), payloads(shape)
		if _, err = streams.AddStream(&nats.StreamConfig{Name: "history", Subjects: []string{subject}, Storage: nats.FileStorage}); err != nil {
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
