package broker

import (
	"slices"
	"time"
	"unsafe"

	"github.com/sighost/sighost/plugins/internal/payload"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// emitBytes is about the largest batch that a source emits at once.
const emitBytes = 32 << 10

// SubscribeRetry is how long after its refusal a subscription is tried again.
const SubscribeRetry = 2 * time.Second

// Topic describes the property that says what a capsule subscribes or publishes to.
type Topic struct {
	// Word is the protocol's word for a topic, and the name of the property.
	Word        string
	Description string
	Check       func(topic string) error
}

func (t Topic) checkProperty(topic string) error {
	err := t.Check(topic)
	if err != nil {
		return &capsule.PropertyError{Property: t.Word, Err: err}
	}
	return nil
}

// Subscribe builds the instance of a source, which gives the messages of its subscription to the reader
// through an [Inbox]. Its Drain and Stop end that, and empty the inbox.
type Subscribe func(capsule.Context, capsule.Properties, Reader) capsule.Capsule

// SourceType returns a capsule type that emits the messages of a subscription as values.
func (l *Link) SourceType(name string, topic Topic, subscribe Subscribe, more ...capsule.Property) capsule.Type {
	withTopic := capsule.Bool("with_"+topic.Word, "Emit {payload, "+topic.Word+"} in place of the payload alone.").Or(value.Bool(false))
	return capsule.Type{
		Name:            name,
		Category:        "source",
		Description:     "Emits the messages of a " + topic.Word + ". One that cannot be read goes to error.",
		Outputs:         []string{capsule.Default, ErrorOutput, ConnectedOutput},
		FailureOutput:   ErrorOutput,
		ConnectedOutput: ConnectedOutput,
		Properties:      slices.Concat([]capsule.Property{capsule.String(topic.Word, topic.Description), payload.FormatProperty()}, more, []capsule.Property{withTopic}),
		Check:           func(p capsule.Properties) error { return topic.checkProperty(p.String(topic.Word)) },
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			s := &payloadReader{
				link: l, ctx: ctx, out: ctx.Output(capsule.Default),
				topicWord: topic.Word, format: p.String("format"), withTopic: p.Bool(withTopic.Name),
			}
			return subscribe(ctx, p, s), nil
		},
	}
}

// payloadReader emits the payloads of the messages that it reads.
type payloadReader struct {
	link              *Link
	ctx               capsule.Context
	out               capsule.Output
	topicWord, format string
	withTopic         bool
	batch, scratch    value.Batch
	fields            []value.Entry // beside the payload
}

func (s *payloadReader) Read(m *Message) {
	err := s.add(m)
	if err != nil {
		s.Flush()
		s.link.Report(s.ctx, s.topicWord, string(m.Topic), m.Payload, err)
	} else if len(s.batch.Packed()) >= emitBytes {
		s.Flush()
	}
}

func (s *payloadReader) add(m *Message) error {
	if size := len(m.Payload) + m.Cut; size > value.MaxWireSize {
		return payload.TooLarge(size)
	}
	s.fields = s.fields[:0]
	if s.withTopic && m.Retained {
		s.fields = append(s.fields, value.Pair("retained", value.Bool(true)))
	}
	if s.withTopic {
		topic := unsafe.String(unsafe.SliceData(m.Topic), len(m.Topic)) // The batch copies it at once.
		s.fields = append(s.fields, value.Pair(s.topicWord, value.String(topic)))
	}
	if !m.Retained && m.Waited.IsZero() && m.At.IsZero() {
		return payload.Decode(&s.batch, s.format, m.Payload, s.fields)
	}
	s.scratch.Reset()
	err := payload.Decode(&s.scratch, s.format, m.Payload, s.fields)
	for decoded := range s.scratch.Borrowed() {
		switch {
		case !m.At.IsZero():
			s.batch.AddAt(decoded.Value, m.At.UnixNano())
		case m.Retained:
			s.batch.AddWaited(decoded.Value, value.Retained)
		default:
			s.batch.AddWaited(decoded.Value, m.Waited.UnixNano())
		}
	}
	return err
}

// Miss counts only an exact gap as discarded. An inexact one may stand for no message at all.
func (s *payloadReader) Miss(gap value.Gap) {
	s.batch.AddGap(gap)
	if !gap.Inexact {
		s.link.Lost.Add(gap.Count)
		s.ctx.Discard(gap.Count)
	}
}

func (s *payloadReader) Flush() {
	if len(s.batch.Packed()) > 0 {
		s.out.EmitBatch(s.batch)
		s.batch.Reset()
	}
}
