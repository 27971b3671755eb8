package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/mail"
	"strings"
	"sync/atomic"
	"time"

	gomail "github.com/wneessen/go-mail"

	"github.com/sighost/sighost/plugins/internal/payload"
	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/version"
)

const (
	errorOutput = "error"
	// maxRecipients is what every server must take for one mail.
	maxRecipients = 100
	// maxSubjectRunes keeps a header's line within its limit, also where it has no space to fold at.
	maxSubjectRunes = 250
)

// post is what the module's instances share.
type post struct {
	server *server
	sent   *atomic.Uint64
}

func (p *post) outType() capsule.Type {
	return capsule.Type{
		Name:          "mail_out",
		Category:      "sink",
		Description:   "Sends each signal as a mail, in order. Only a mail that the server refuses for good goes to error.",
		Inputs:        []string{capsule.Default},
		Outputs:       []string{errorOutput},
		FailureOutput: errorOutput,
		Sink:          true,
		Properties: []capsule.Property{
			capsule.List("to", "The recipients' addresses."),
			capsule.Template("subject", "The subject. The default is a notice's.").Or(value.String("${input.subject}")),
			capsule.Template("body", "The body, as plain text. The default is a notice's.").Or(value.String("${input.text}")),
			sink.ExpireProperty(),
		},
		Check: func(properties capsule.Properties) error {
			_, err := recipientsOf(properties)
			return err
		},
		New: p.newOut,
	}
}

func recipientsOf(p capsule.Properties) ([]*mail.Address, error) {
	var recipients []*mail.Address
	for item := range p["to"].Items() {
		text, isText := item.AsString()
		if !isText {
			text = item.String()
		}
		address, err := parseAddress(text)
		if err != nil {
			return nil, &capsule.PropertyError{Property: "to", Err: err}
		}
		recipients = append(recipients, address)
	}
	if len(recipients) == 0 || len(recipients) > maxRecipients {
		return nil, &capsule.PropertyError{Property: "to", Err: fmt.Errorf("has %d addresses; it takes from 1 to %d", len(recipients), maxRecipients)}
	}
	return recipients, nil
}

// out is one instance. An item's Address is its subject.
type out struct {
	ctx           capsule.Context
	server        *server
	to            []*mail.Address
	subject, body *expr.Template
	env           expr.Env
}

func (p *post) newOut(ctx capsule.Context, properties capsule.Properties) (capsule.Capsule, error) {
	o := &out{ctx: ctx, server: p.server, env: expr.Env{Time: ctx.Time}}
	o.env.Now = func() time.Time { return ctx.Delivery().Queued }
	var errs [3]error
	o.to, errs[0] = recipientsOf(properties)
	o.subject, errs[1] = properties.Template("subject")
	o.body, errs[2] = properties.Template("body")
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	s := &sender{out: o, partial: map[string]*progress{}}
	return sink.New(ctx, sink.Config{
		Encode: o.encode, Send: s.send, Refused: o.refused, Expire: properties.Millis("expire_ms"), Sent: p.sent,
	}), nil
}

func (o *out) encode(v value.Value) (sink.Item, error) {
	o.env.Input = v
	subject, err := o.subject.Fill(nil, &o.env, expr.EscapeNone)
	if err != nil {
		return sink.Item{Body: v.AppendJSON(nil)}, fmt.Errorf("subject: %w", err)
	}
	body, err := o.body.Fill(nil, &o.env, expr.EscapeNone)
	if err != nil {
		return sink.Item{Body: v.AppendJSON(nil)}, fmt.Errorf("body: %w", err)
	}
	return sink.Item{Address: fmt.Sprintf("%.*s", maxSubjectRunes, strings.Join(strings.Fields(string(subject)), " ")), Body: body}, nil
}

func (o *out) refused(item sink.Item, reason error) {
	o.ctx.Reject(reason)
	o.ctx.Output(errorOutput).Emit(value.MapOf(
		value.Pair("payload", payload.Excerpt(item.Body)), value.Pair("reason", value.String(reason.Error())), value.Pair("subject", value.String(item.Address)),
	))
}

// compose gives the same mail, with the same Message-ID, when an item is repeated.
func (o *out) compose(item sink.Item) ([]byte, error) {
	m := gomail.NewMsg()
	m.FromMailAddress(o.server.sender)
	m.ToMailAddress(o.to...)
	// A mail program would decode =?…?= in a key. The space has no width, and has the whole subject encoded.
	m.Subject(strings.ReplaceAll(item.Address, "=?", "=\u200b?"))
	m.SetDateWithValue(item.Queued)
	m.SetMessageIDWithValue(fmt.Sprintf("%x@%s", item.ID, o.server.hostname))
	m.SetUserAgent("sighost/" + version.Version)
	m.SetGenHeader("Auto-Submitted", "auto-generated")
	m.SetBodyString(gomail.TypeTextPlain, strings.ToValidUTF8(string(item.Body), "\ufffd"))
	var composed bytes.Buffer
	_, err := m.WriteTo(&composed)
	return composed.Bytes(), err
}
