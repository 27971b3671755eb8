package main

import (
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

func (c *client) inType() capsule.Type {
	filter := broker.Topic{Word: "subject", Description: "A subject: * stands for one token, a last > for any. With stream, the default is all of it.", Check: checkFilter}
	stream := capsule.String("stream", "The JetStream stream to read, so that each message counts once and none is missed.").Optional()
	t := c.link.SourceType("nats_in", filter, c.newIn, stream)
	t.Resumes = true
	t.Properties[0] = t.Properties[0].Optional()
	checkSubject := t.Check
	t.Check = func(p capsule.Properties) error {
		_, hasSubject := p["subject"]
		_, hasStream := p["stream"]
		switch {
		case hasStream && !isStreamName(p.String("stream")):
			return &capsule.PropertyError{Property: "stream", Err: errors.New(`must be a name of up to 255 bytes, without spaces or any of . * > / \`)}
		case hasSubject:
			return checkSubject(p)
		case !hasStream:
			return &capsule.PropertyError{Property: "subject", Err: errors.New("is required without stream")}
		}
		return nil
	}
	return t
}

func isStreamName(name string) bool {
	isOdd := func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune(`.*>/\`, r)
	}
	return name != "" && len(name) <= 255 && !strings.ContainsFunc(name, isOdd)
}

func (c *client) newIn(ctx capsule.Context, p capsule.Properties, payloads broker.Reader) capsule.Capsule {
	if p.String("stream") != "" {
		return c.newStreamSource(ctx, p, payloads)
	}
	return &receiver{subscription: c.subscribe(ctx, p.String("subject"), c.link.NewInbox(ctx, payloads))}
}

// receiver is an instance of nats_in without a stream. Its state only says that it has run, so that a
// successor marks the time between the two as a gap.
type receiver struct {
	*subscription
	restored, saved, begun bool
}

var (
	_ capsule.Partitioned = (*receiver)(nil)
	_ capsule.Resumer     = (*receiver)(nil)
)

// CatchUp has nothing to wait for: the server keeps nothing.
func (r *receiver) CatchUp(since time.Time) {
	if !r.begun && (r.restored || !since.IsZero()) {
		r.inbox.MissSome()
	}
	r.begun = true
	r.ctx.SetBehind(false)
}

func (r *receiver) Parts() []capsule.Part { return []capsule.Part{{Value: value.Bool(true)}} }

func (r *receiver) TakeChanges(int) (changed []capsule.Part, more bool) {
	if r.saved {
		return nil, false
	}
	r.saved = true
	return r.Parts(), false
}

func (r *receiver) RestoreParts(parts []capsule.Part) error {
	r.restored = true
	r.saved = slices.ContainsFunc(parts, func(part capsule.Part) bool { return part.Name == "" })
	return nil
}
