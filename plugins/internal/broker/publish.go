package broker

import (
	"fmt"
	"slices"
	"time"

	"github.com/sighost/sighost/plugins/internal/payload"
	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// Publish builds the instance of a sink. The config lacks only Send, whose items have topics as their addresses.
type Publish func(capsule.Context, capsule.Properties, sink.Config) capsule.Capsule

// SinkType returns a capsule type that publishes its signals. Its topic is a template, whose places
// are filled with that escape.
func (l *Link) SinkType(name string, topic Topic, escape expr.Escape, publish Publish, more ...capsule.Property) capsule.Type {
	usual := []capsule.Property{capsule.Template(topic.Word, topic.Description), payload.FormatProperty()}
	expire := sink.ExpireProperty()
	return capsule.Type{
		Name:          name,
		Category:      "sink",
		Description:   "Publishes each signal to a " + topic.Word + ". One that is refused goes to error.",
		Sink:          true,
		Inputs:        []string{capsule.Default},
		Outputs:       []string{ErrorOutput},
		FailureOutput: ErrorOutput,
		Properties:    slices.Concat(usual, more, []capsule.Property{expire}),
		Check: func(p capsule.Properties) error {
			_, err := newEncoder(topic, escape, p)
			return err
		},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			e, err := newEncoder(topic, escape, p)
			if err != nil {
				return nil, err
			}
			e.env.Now, e.env.Time = func() time.Time { return ctx.Delivery().Queued }, ctx.Time
			refused := func(item sink.Item, reason error) { l.Report(ctx, topic.Word, item.Address, item.Body, reason) }
			return publish(ctx, p, sink.Config{
				Encode: e.encode, Refused: refused, Reachable: l.Watch, Sent: l.Published, Lost: l.Lost,
				Expire: p.Millis(expire.Name),
			}), nil
		},
	}
}

// encoder makes the messages of one instance.
type encoder struct {
	topic    Topic
	template *expr.Template
	escape   expr.Escape
	format   string
	fixed    bool   // no signal fills anything in
	last     string // the last topic, which has been checked
	env      expr.Env
	filled   []byte
}

func newEncoder(topic Topic, escape expr.Escape, p capsule.Properties) (*encoder, error) {
	template, err := p.Template(topic.Word)
	if err != nil {
		return nil, err
	}
	e := &encoder{topic: topic, template: template, escape: escape, format: p.String("format"), last: template.Outline("x")}
	_, e.fixed = template.Prefix()
	return e, topic.checkProperty(e.last)
}

func (e *encoder) encode(v value.Value) (item sink.Item, err error) {
	item.Body, err = payload.Encode(e.format, v)
	if err == nil && !e.fixed {
		err = e.fillTopic(v)
	}
	item.Address = e.last
	if err != nil && !e.fixed {
		item.Address = e.template.String()
	}
	return item, err
}

func (e *encoder) fillTopic(v value.Value) (err error) {
	e.env.Input = v
	e.filled, err = e.template.Fill(e.filled[:0], &e.env, e.escape)
	if err != nil {
		return fmt.Errorf("cannot fill in the %s: %w", e.topic.Word, err)
	}
	if string(e.filled) == e.last {
		return nil
	}
	topic := string(e.filled)
	err = e.topic.Check(topic)
	if err != nil {
		return fmt.Errorf("the %s %.200q %w", e.topic.Word, topic, err)
	}
	e.last = topic
	return nil
}
