package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/terminal"
)

// fileTimeout is how long an engine may take over the file.
const fileTimeout = time.Minute

// sendFile measures a host that gets the file from `sigctl send`, which ends once all is committed.
func sendFile(w work, l layout) measure {
	return func(s *stage) (figures, error) {
		path, err := s.provide(s.wholeFile(l))
		if err != nil {
			return nil, err
		}
		h, err := startWork(s, step{name: sourceName, kind: "relay"}, w.stepsFor(l))
		if err != nil {
			return nil, err
		}
		return h.measure(w, func() error {
			_, err := s.spawn(s.binary("sigctl"), "send", "--addr", h.client.URL(), "--file", path, entry.String()).await("^sent ", fileTimeout)
			return err
		})
	}
}

// publishFile measures a host that gets the file's readings from the bare broker.
func publishFile(w work) measure {
	return func(s *stage) (figures, error) {
		path, err := s.provide(s.wholeFile(flat))
		if err != nil {
			return nil, err
		}
		file, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		blocks := packLines(file) // Beforehand, since no system is to pay for that.
		broker, subscribers, err := startBareBroker(s)
		if err != nil {
			return nil, err
		}
		h, err := startWork(s, mqttSource(0), w.steps, mqttFlags(broker)...)
		if err != nil {
			return nil, err
		}
		failures, err := h.client.Subscribe(s.ctx, terminal.Ref{Service: serviceName, Instance: sourceName, Terminal: "error"}, client.SubscribeOptions{})
		if err != nil {
			return nil, err
		}
		select {
		case conn := <-subscribers:
			return h.measure(w, func() error { return publishBlocks(conn, blocks, oneByOne(s.ctx, failures)) })
		case <-s.ctx.Done():
			return nil, s.ctx.Err()
		}
	}
}

// oneByOne returns a function that waits for the next signal. It fails at a gap.
func oneByOne(ctx context.Context, subscription *client.Subscription) func() error {
	var events []client.Event
	return func() (err error) {
		for len(events) == 0 {
			events, err = subscription.Next(ctx)
			if err != nil {
				return err
			}
		}
		if events[0].Gap != client.NoGap {
			return errors.New("messages were lost")
		}
		events = events[1:]
		return nil
	}
}

// workingHost is the release binary with one service, whose last output is watched.
type workingHost struct {
	*stage
	client *client.Client
	output *client.Subscription
}

func startWork(s *stage, source step, steps []step, flags ...string) (*workingHost, error) {
	if err := s.write(oneFileService(append([]step{source}, steps...)...)); err != nil {
		return nil, err
	}
	address, err := startSighost(s, "project", flags...)
	if err != nil {
		return nil, err
	}
	c, err := s.connect(address)
	if err != nil {
		return nil, err
	}
	output, err := c.Subscribe(s.ctx, outputOf(steps), client.SubscribeOptions{})
	return &workingHost{s, c, output}, err
}

// measure times feed, which returns once the host has handled the file, and then checks the result.
func (h *workingHost) measure(w work, feed func() error) (figures, error) {
	h.nameProcesses()
	pids, began := h.pids(), time.Now()
	before, _ := cpuTime(pids) // A process that has gone is reported at the end.
	if err := feed(); err != nil {
		return nil, err
	}
	took := time.Since(began)
	after, err := cpuTime(pids)
	if err != nil {
		return nil, err
	}
	return figures{signalRate: float64(h.readings) / took.Seconds(), cpuPerSignal: (after - before).Seconds() / float64(h.readings)}, h.verify(w)
}

// verify waits for the last windows to end.
func (h *workingHost) verify(w work) error {
	ctx, cancel := context.WithTimeout(h.ctx, patience)
	defer cancel()
	due := w.due(h.readings)
	var got outcome
	for {
		wrong := w.digestOf(&got).verify(due)
		if wrong == nil {
			return nil
		}
		events, err := h.output.Next(ctx)
		if err != nil {
			return wrong
		}
		for _, event := range events {
			if event.Gap != client.NoGap {
				return fmt.Errorf("the result has a gap of %d", event.Count)
			}
			if err := got.add(event.Value.AppendJSON(nil)); err != nil {
				return err
			}
		}
	}
}
