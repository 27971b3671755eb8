package broker

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// emitBytes is about the largest batch that a source emits at once.
const emitBytes = 32 << 10

// Topic describes the property that says what a capsule subscribes or publishes to.
type Topic struct {
	// Word is the protocol's word for a topic, and the name of the property.
	Word        string
	Description string
	Check       func(topic string) error
}

func (t Topic) capsuleType(name, description string, more ...capsule.Property) capsule.Type {
	return capsule.Type{
		Name:        name,
		Description: description,
		Properties:  append([]capsule.Property{capsule.String(t.Word, t.Description), formatProperty()}, more...),
		Check: func(p capsule.Properties) error {
			if err := t.Check(p.String(t.Word)); err != nil {
				return &capsule.PropertyError{Property: t.Word, Err: err}
			}
			return nil
		},
	}
}

// SourceType returns a capsule type that emits the messages of a subscription as values.
func (l *Link) SourceType(name string, topic Topic, open func(capsule.Context, capsule.Properties) Subscribe, more ...capsule.Property) capsule.Type {
	withTopic := capsule.Bool("with_"+topic.Word, "Emit {payload, "+topic.Word+"} in place of the payload alone.").Or(value.Bool(false))
	t := topic.capsuleType(name, "Emits the messages of a "+topic.Word+". One that cannot be read goes to error.", append(more, withTopic)...)
	t.Category, t.Outputs = "source", []string{capsule.Default, ErrorOutput}
	t.New = func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
		s := &source{link: l, ctx: ctx, topicWord: topic.Word, format: p.String("format"), withTopic: p.Bool(withTopic.Name)}
		return l.Listen(ctx, open(ctx, p), s.deliver)
	}
	return t
}

type source struct {
	link              *Link
	ctx               capsule.Context
	topicWord, format string
	withTopic         bool
	batch             value.Batch
}

func (s *source) deliver(messages []Message, overflow uint64) {
	for _, m := range messages {
		s.lose(m.Missed)
		v, err := s.read(m)
		if err != nil {
			s.flush()
			s.link.Report(s.ctx, s.topicWord, m, err)
		} else if s.batch.Add(v); len(s.batch.Packed()) >= emitBytes {
			s.flush()
		}
	}
	s.lose(overflow)
	s.flush()
}

func (s *source) read(m Message) (value.Value, error) {
	v, err := decode(s.format, m.Payload)
	if err == nil && s.withTopic {
		if v.Depth() >= value.MaxDepth {
			return v, value.ErrTooDeep
		}
		v = value.MapOf(value.Pair("payload", v), value.Pair(s.topicWord, value.String(m.Topic)))
	}
	if v.Size() > value.MaxWireSize {
		return v, tooLarge(v.Size())
	}
	return v, err
}

func (s *source) lose(count uint64) {
	s.batch.AddLost(count)
	s.link.discard(s.ctx, count)
}

func (s *source) flush() {
	if len(s.batch.Packed()) > 0 {
		s.ctx.Output(capsule.Default).EmitBatch(s.batch)
		s.batch.Reset()
	}
}
