package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/sighost/sighost/sdk/client"
)

func watchWithGo(options client.SubscribeOptions) watcher {
	return func(s *stage, address string, t *tally) error {
		c, err := s.connect(address)
		if err != nil {
			return err
		}
		subscription, err := c.Subscribe(s.ctx, watchedRef(workload{}, 0), options)
		if err != nil {
			return err
		}
		go func() { // It ends with the client.
			for {
				events, err := subscription.Next(s.ctx)
				if err != nil {
					t.fail(err)
					return
				}
				t.addEvents(events)
			}
		}()
		return nil
	}
}

func (t *tally) addEvents(events []client.Event) {
	var delivered, dropped int64
	for i := range events {
		event := &events[i]
		if event.Gap != client.NoGap {
			dropped += max(int64(event.Count), 1)
			continue
		}
		delivered++
		if t.delayOf != nil {
			number, _ := event.Value.AsInt()
			t.time(number)
		}
	}
	t.add(delivered, dropped)
}

func watchWithJavaScript(s *stage, address string, t *tally) error {
	node, err := findTool("node")
	if err != nil {
		return err
	}
	if _, err := os.Stat(s.source("../node_modules/ws")); err != nil {
		return skipped("the npm package ws")
	}
	p := s.launch(exec.Command(node, s.source("watch.js"), "http://"+address, serviceName+"/"+sourceName))
	if _, err := p.await("^live$", patience); err != nil {
		return err
	}
	go func() { // It ends with the process.
		for line := range p.lines {
			var delivered, dropped int64
			if _, err := fmt.Sscan(line, &delivered, &dropped); err != nil {
				t.fail(errors.New(line))
			}
			t.delivered.Store(delivered)
			t.dropped.Store(dropped)
		}
		t.fail(errors.New("node has exited"))
	}()
	return nil
}

func watchWithSigctl(s *stage, address string, t *tally) error {
	command := exec.Command(s.binary("sigctl"), "tail", "--addr", address, watchedRef(workload{}, 0).String())
	command.Stdout = lineCounter{t}
	if p := s.launch(command); p.err != nil {
		return p.err
	}
	var err error
	if !s.eventually(patience, func() bool {
		var taps float64
		taps, err = scrape(s, "http://"+address, "sighost_taps")
		return taps > 0 || err != nil
	}) {
		return errors.New("sigctl did not subscribe")
	}
	return err
}

// lineCounter takes each line of a program's output for a delivered int.
type lineCounter struct{ *tally }

func (c lineCounter) Write(output []byte) (int, error) {
	// A write may end anywhere in a line. Of sigctl's lines, only a gap's has this letter.
	c.add(int64(bytes.Count(output, []byte("\n"))), int64(bytes.Count(output, []byte("g"))))
	return len(output), nil
}
