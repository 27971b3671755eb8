package main

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	readStream   = "reading a JetStream stream"
	bareConsumer = "bare nats.go consumer"
	streamName   = "readings"
	// streamed is how many readings the stream holds for each second of a step.
	streamed = 1_500_000
)

func streamCases() []benchCase {
	return []benchCase{
		{key{otherSection, readStream, ours}, timeReading(readWithSighost)},
		{key{otherSection, readStream, bareConsumer}, timeReading(readBare)},
	}
}

func streamTargets() []target {
	return []target{relative("nats_in from a stream: 0.7× a bare consumer", otherSection, readStream, signalRate, atLeast(0.7), bareConsumer)}
}

// startJetStream runs a server that syncs each second, and returns a connection that the stage closes.
func startJetStream(s *stage) (*nats.Conn, error) {
	config := fmt.Sprintf("listen: \"127.0.0.1:-1\"\njetstream {\nstore_dir: %q\nsync_interval: \"1s\"\n}\n", s.path("jetstream"))
	if err := s.write(map[string]string{"nats.conf": config}); err != nil {
		return nil, err
	}
	address, err := s.spawn(s.tool("bench/nats-server"), "-c", s.path("nats.conf")).await(`Listening for client connections on (\S+)`, patience)
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(address, nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	s.onClose(conn.Close)
	return conn, nil
}

// streamReader begins to read a stream, and returns how to ask how many messages it has had.
type streamReader func(s *stage, api jetstream.JetStream) (count func() int64, err error)

// timeReading fills a stream first. Its time runs from the reader's first message to its last.
func timeReading(read streamReader) measure {
	return func(s *stage) (figures, error) {
		conn, err := startJetStream(s)
		if err != nil {
			return nil, err
		}
		api, err := jetstream.New(conn)
		if err != nil {
			return nil, err
		}
		total := int64(streamed * s.step.Seconds())
		if err := fillStream(s, api, total); err != nil {
			return nil, err
		}
		count, err := read(s, api)
		if err != nil {
			return nil, err
		}
		s.eventually(patience, func() bool { return count() > 0 })
		s.nameProcesses()
		pids := append(s.pids(), os.Getpid()) // The bare consumer is in this process.
		cpuBefore, err := cpuTime(pids)
		if err != nil {
			return nil, err
		}
		before, began := count(), time.Now()
		done, pause := before, scrapeInterval
		for done < total && time.Since(began) < 4*patience && s.ctx.Err() == nil {
			s.sleep(pause)
			done = count()
			// Asking costs CPU, so it waits for half of what seems to be left.
			left := time.Since(began) * time.Duration(total-done) / time.Duration(max(done-before, 1))
			pause = min(max(left/2, scrapeInterval), time.Second)
		}
		took := time.Since(began)
		if done != total {
			return nil, fmt.Errorf("%d of %d messages were read", done, total)
		}
		if before > total/2 {
			return nil, errors.New("the step is too short to time it")
		}
		cpuAfter, err := cpuTime(pids)
		timed := float64(total - before)
		return figures{signalRate: timed / took.Seconds(), cpuPerSignal: (cpuAfter - cpuBefore).Seconds() / timed}, err
	}
}

func fillStream(s *stage, api jetstream.JetStream, total int64) error {
	_, err := api.CreateStream(s.ctx, jetstream.StreamConfig{Name: streamName})
	texts := payloads()
	for left := total; left > 0 && err == nil; left-- {
		text := texts[left%int64(len(texts))]
		if left%1000 == 1 { // The last is one of these.
			_, err = api.Publish(s.ctx, streamName, text)
		} else {
			err = api.Conn().Publish(streamName, text)
		}
	}
	return err
}

// readWithSighost parses each reading, counts it, and commits that before it acknowledges.
func readWithSighost(s *stage, api jetstream.JetStream) (count func() int64, err error) {
	source := step{name: sourceName, kind: "nats_in", properties: properties{"stream": streamName}}
	if err := s.write(oneFileService(source, step{name: "count", kind: "counter"})); err != nil {
		return nil, err
	}
	address, err := startSighost(s, "project", "--module", "nats", "--set", "nats.url="+api.Conn().ConnectedUrl())
	return func() int64 { return int64(scrape(s, "http://"+address).of("sighost_nats_received_total")) }, err
}

// readBare looks at no payload, and acknowledges a thousand messages at once.
func readBare(s *stage, api jetstream.JetStream) (count func() int64, err error) {
	config := jetstream.ConsumerConfig{Durable: "bare", AckPolicy: jetstream.AckAllPolicy, MaxAckPending: 50_000}
	consumer, err := api.CreateConsumer(s.ctx, streamName, config)
	if err != nil {
		return nil, err
	}
	var received atomic.Int64
	pulls, err := consumer.Consume(func(m jetstream.Msg) {
		soFar := received.Add(1)
		if soFar%1000 == 0 {
			_ = m.Ack() // Without it the count falls short.
		}
	}, jetstream.PullMaxBytes(2<<20))
	if err != nil {
		return nil, err
	}
	s.onClose(pulls.Stop)
	return received.Load, nil
}
