package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

func Example() {
	c, err := client.New(address, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	ctx, echo := context.Background(), terminal.Ref{Service: "main", Instance: "echo"}
	warm, err := c.Subscribe(ctx, echo, client.SubscribeOptions{Where: "input.celsius > 20"})
	if err != nil {
		log.Panic(err)
	}
	if _, err := c.Send(ctx, echo, strings.NewReader("{\"celsius\":19}\n{\"celsius\":21.5}")); err != nil {
		log.Panic(err)
	}
	for event, err := range warm.All(ctx) {
		if err != nil {
			log.Panic(err)
		}
		if event.Gap != client.NoGap {
			fmt.Println(event.Count, "signals", event.Gap)
			continue
		}
		fmt.Println(event.Value)
		break
	}
	// Output: {"celsius":21.5}
}

func ExampleClient_Draw() {
	c, err := client.New(address, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	ctx, counter := context.Background(), terminal.Ref{Service: "main", Instance: "counter", Terminal: "count"}
	s, err := c.Subscribe(ctx, counter, client.SubscribeOptions{LongPoll: true, SkipWhenHopeless: true})
	if err != nil {
		log.Panic(err)
	}
	var points []client.Event
	for event, err := range s.All(ctx) {
		if err != nil {
			log.Panic(err)
		}
		// Every signal is kept, but drawing gives way when the backlog grows.
		points = append(points, event)
		if c.Draw(func() { fmt.Println("drawing", len(points), "point at the pace", c.Pace()) }) {
			break
		}
	}
	// Output: drawing 1 point at the pace normal
}

func ExampleClient_Manage() {
	c, err := client.New(address, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	services, err := c.Manage().Services(context.Background())
	if err != nil {
		log.Panic(err)
	}
	for _, service := range services {
		fmt.Println(service.Name, service.State)
	}
	if _, err := c.Manage().StartService(context.Background(), "main"); errors.Is(err, fault.AlreadyRunning) {
		fmt.Println("nothing to start")
	}
	// Output:
	// main running
	// nothing to start
}
