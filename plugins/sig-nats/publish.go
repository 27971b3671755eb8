package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/capsule"
)

var errPublishDenied = errors.New("the server's permissions do not allow publishing to this subject")

func (c *client) sender(capsule.Properties) broker.Send { return c.send }

func (c *client) send(ctx context.Context, items []sink.Item) (outcomes []error) {
	heard, err := c.exchange(ctx, func() { outcomes = c.publish(items) })
	for i, outcome := range outcomes {
		switch {
		case outcome != nil:
		case err != nil:
			outcomes[i] = sink.ErrUnconfirmed
		case heard.publishes[items[i].Address]:
			outcomes[i] = errPublishDenied
		}
	}
	return outcomes
}

// publish stops at the first item that finds no connection.
func (c *client) publish(items []sink.Item) []error {
	outcomes := make([]error, 0, len(items))
	for _, item := range items {
		err := c.conn.Publish(item.Address, item.Body)
		if errors.Is(err, nats.ErrMaxPayload) {
			err = fmt.Errorf("%d bytes are over the server's max_payload of %d", len(item.Body), c.conn.MaxPayload())
		} else if err != nil {
			break
		}
		outcomes = append(outcomes, err)
	}
	return outcomes
}
