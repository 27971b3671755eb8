package main

import (
	"net/http"

	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const (
	wholeSignal = "${input}"
	maxBatch    = 10_000
)

func (c *client) outType() capsule.Type {
	return capsule.Type{
		Name:          "http_out",
		Category:      "sink",
		Description:   "Sends each signal to a URL, in order. One that is answered with 400, 413, 415 or 422 goes to error; any other failure is tried again.",
		Sink:          true,
		Inputs:        []string{capsule.Default},
		Outputs:       []string{errorOutput},
		FailureOutput: errorOutput,
		Properties: []capsule.Property{
			capsule.Template("url", "Where to send. A signal may fill in the path and the query.").Reading("input", "secrets"),
			capsule.Template("body", "What to send. The default is the signal as JSON.").Reading("input", "secrets").Or(value.String(wholeSignal)),
			capsule.String("body_format", "How a signal's values are escaped in the body, and its Content-Type.").
				OneOf(formatJSON, formatLine, formatForm, formatText).Or(value.String(formatJSON)),
			capsule.String("method", "The requests' method.").
				OneOf(http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodGet).Or(value.String(http.MethodPost)),
			capsule.Map("headers", "Each request's headers, by name.").AsTemplate().Reading("input", "secrets").Optional(),
			capsule.Int("batch", "The most bodies that one request carries, as its lines. No signal waits for a batch to fill.").
				Between(value.Int(1), value.Int(maxBatch)).Or(value.Int(1)),
			timeoutProperty(),
			sink.ExpireProperty(),
		},
		Check: func(p capsule.Properties) error {
			_, err := c.newSender(p)
			return err
		},
		New: c.newOut,
	}
}

func (c *client) newOut(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	s, err := c.newSender(p)
	if err != nil {
		return nil, err
	}
	s.trouble = newTrouble(ctx, &c.retrying)
	return sink.New(ctx, sink.Config{
		Encode:    func(v value.Value) (sink.Item, error) { return pack(ctx, v), nil },
		Send:      s.send,
		Window:    s.window,
		Refused:   func(item sink.Item, reason error) { report(ctx, s.target, unpack(item).Value.AppendJSON(nil), reason) },
		Reachable: s.reachable,
		Expire:    p.Millis("expire_ms"),
		Sent:      c.sent,
	}), nil
}

// pack keeps the signal itself and its times, as a backlog of format 1 has them. The templates are
// filled only when it is sent.
func pack(ctx capsule.Context, v value.Value) sink.Item {
	var b value.Batch
	b.SetTime(ctx.Delivery().Queued.UnixNano())
	b.AddAt(v, ctx.Time().UnixNano())
	return sink.Item{Body: b.Packed()}
}

func unpack(item sink.Item) value.Signal {
	b, _ := value.ParseBatch(item.Body) // The state file has its own checksums.
	for s := range b.Borrowed() {
		return s
	}
	return value.Signal{}
}
