package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/sighost/sighost/sdk/client"
)

func watchWithGo(s *stage, address string, t *tally) error {
	c, err := s.connect(address)
	if err != nil {
		return err
	}
	subscription, err := c.Subscribe(s.ctx, watchedRef(workload{}), client.SubscribeOptions{})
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

func (t *tally) addEvents(events []client.Event) {
	var delivered, dropped int64
	for i := range events {
		event := &events[i]
		if event.Gap != client.NoGap {
			dropped += max(int64(event.Count), 1)
			continue
		}
		delivered++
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
