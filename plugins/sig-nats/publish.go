package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/capsule"
)

var errPublishDenied = errors.New("the server's permissions do not allow publishing to this subject")

func (c *client) sender(ctx capsule.Context, p capsule.Properties, config sink.Config) capsule.Capsule {
	config.Send = c.send
	if p.Bool("jetstream") {
		config.Send = (&storer{client: c, ctx: ctx}).send
	}
	return sink.New(ctx, config)
}

func (c *client) send(ctx context.Context, items []sink.Item) (outcomes []error) {
	heard, err := c.exchange(ctx, func() { outcomes = c.publish(items, c.conn.PublishMsg) })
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
func (c *client) publish(items []sink.Item, put func(*nats.Msg) error) []error {
	outcomes := make([]error, 0, len(items))
	for _, item := range items {
		m := &nats.Msg{Subject: item.Address, Data: item.Body}
		if item.ID != "" && c.conn.HeadersSupported() {
			m.Header = nats.Header{nats.MsgIdHdr: {item.ID}}
		}
		err := put(m)
		if errors.Is(err, nats.ErrMaxPayload) {
			err = fmt.Errorf("%d bytes are over the server's max_payload of %d", m.Size()-len(m.Subject), c.conn.MaxPayload())
		} else if err != nil {
			break
		}
		outcomes = append(outcomes, err)
	}
	return outcomes
}
