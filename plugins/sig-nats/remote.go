package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// remotes builds the instances of remote.
type remotes struct {
	client  *client
	sharing *sharing
}

func (rs *remotes) capsuleType() capsule.Type {
	return capsule.Type{
		Name:            "remote",
		Category:        "source",
		Description:     "Emits a terminal that another host exports, with its types, times and gaps.",
		Outputs:         []string{capsule.Default, broker.ErrorOutput, broker.ConnectedOutput},
		FailureOutput:   broker.ErrorOutput,
		ConnectedOutput: broker.ConnectedOutput,
		Properties: []capsule.Property{
			capsule.String("terminal", "The output on the other host, as SERVICE/INSTANCE[/TERMINAL]."),
			capsule.String("prefix", "The other host's nats.prefix, if it differs from this one's.").Or(value.String("")),
		},
		Check: func(p capsule.Properties) error {
			_, err := rs.subject(p)
			return err
		},
		New: rs.build,
	}
}

func (rs *remotes) subject(p capsule.Properties) (string, error) {
	ref, err := terminal.Parse(p.String("terminal"))
	if err != nil {
		return "", &capsule.PropertyError{Property: "terminal", Err: err}
	}
	prefix := cmp.Or(p.String("prefix"), rs.sharing.prefix)
	if err := checkSubject(prefix); err != nil {
		return "", &capsule.PropertyError{Property: "prefix", Err: err}
	}
	return subjectOf(prefix, ref), nil
}

func (rs *remotes) build(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	subject, err := rs.subject(p)
	if err != nil {
		return nil, err
	}
	own := terminal.Ref{Service: ctx.Service(), Instance: ctx.Instance(), Terminal: capsule.Default}
	if rs.sharing.exported.Match(own) && subject == subjectOf(rs.sharing.prefix, own) {
		return nil, errors.New("it would receive its own export; give this host another nats.prefix")
	}
	r := &remote{ctx: ctx, link: rs.client.link, out: ctx.Output(capsule.Default), began: time.Now()}
	return rs.client.subscribe(ctx, subject, r.link.NewInbox(ctx, r)), nil
}

// remote is the [broker.Reader] of frames.
type remote struct {
	ctx    capsule.Context
	link   *broker.Link
	out    capsule.Output
	began  time.Time
	tally  tally
	warned bool
}

func (r *remote) Read(m *broker.Message) {
	f, err := parseFrame(m.Payload)
	if err != nil {
		r.link.Report(r.ctx, "subject", string(m.Topic), m.Payload, err)
		return
	}
	if !r.warned && r.tally.rival(f) {
		r.warned = true
		r.ctx.Log().Warn("two hosts export this terminal, and their signals are mixed; give each its own nats.prefix", "subject", string(m.Topic))
	}
	gap, fresh := r.tally.admit(f, time.Since(r.began))
	if gap.Count > 0 {
		r.out.EmitGap(gap)
	}
	if !gap.Inexact {
		r.link.Lost.Add(gap.Count)
	}
	if fresh && f.end() > f.position {
		r.out.EmitBatch(f.signals)
	}
}

// Miss has no use for the number of frames that are missing: positions count the signals in them.
func (*remote) Miss(value.Gap) {}

func (*remote) Flush() {}
