package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gopcua/opcua/ua"

	"github.com/sighost/sighost/plugins/internal/field"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
)

const (
	maxNodes   = 100_000
	hourMillis = 60 * 60 * 1000
	// nodeRetry is how long after its refusal a node is asked for again. A server may still be loading it.
	nodeRetry = 10 * time.Second
)

func inType(s *settings, links *field.Links) capsule.Type {
	return capsule.Type{
		Name:            "opcua_in",
		Category:        "source",
		Description:     "Subscribes to nodes, and emits each one's value and then each change as {key, value, quality}, with the source's time. A bad quality goes to error.",
		Outputs:         []string{capsule.Default, field.ErrorOutput, field.ConnectedOutput},
		FailureOutput:   field.ErrorOutput,
		ConnectedOutput: field.ConnectedOutput,
		Properties: []capsule.Property{
			capsule.String("server", "A name from the setting opcua.servers."),
			capsule.Map("nodes", "Each node's id, by the name that becomes its key."),
			capsule.Int("interval_ms", "How often the server samples the nodes.").Between(value.Int(1), value.Int(hourMillis)).Or(value.Int(1000)),
		},
		Check: func(p capsule.Properties) error {
			_, err := s.newSubscriber(p)
			return err
		},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			in, err := s.newSubscriber(p)
			if err != nil {
				return nil, err
			}
			in.ctx, in.out, in.outputs, in.links = ctx, ctx.Output(capsule.Default), field.NewOutputs(ctx), links
			ctx.Go(in.run)
			return nil, nil
		},
	}
}

// subscriber is an instance of opcua_in. Its goroutine owns it, and lends it to the service's in ctx.Do.
type subscriber struct {
	ctx      capsule.Context
	out      capsule.Output
	outputs  *field.Outputs
	links    *field.Links
	server   *server
	nodes    []node
	interval time.Duration

	// failures counts the attempts since the server last published.
	failures int
	// latest holds each node's last change, by its handle.
	latest []change
}

// change tells one report of a node from another.
type change struct {
	at    time.Time
	value value.Value
}

func (s *settings) newSubscriber(p capsule.Properties) (*subscriber, error) {
	nodes, err := parseNodes(p["nodes"])
	if err != nil {
		return nil, err
	}
	target, err := s.find(p.String("server"))
	if err != nil && s.servers != nil {
		return nil, &capsule.PropertyError{Property: "server", Err: err}
	}
	return &subscriber{server: target, nodes: nodes, interval: p.Millis("interval_ms"), latest: make([]change, len(nodes))}, nil
}

func parseNodes(v value.Value) ([]node, error) {
	if v.Len() == 0 || v.Len() > maxNodes {
		return nil, &capsule.PropertyError{Property: "nodes", Err: fmt.Errorf("must have from 1 to %d nodes, not %d", maxNodes, v.Len())}
	}
	var nodes []node
	for name, given := range v.Fields() {
		text, isString := given.AsString()
		if !isString {
			text = given.String()
		}
		id, err := parseNodeID(text)
		if err != nil {
			return nil, &capsule.PropertyError{Property: "nodes." + name, Err: err}
		}
		nodes = append(nodes, node{name, id})
	}
	return nodes, nil
}

func (in *subscriber) run(life context.Context) {
	var reported string
	for {
		active, release := module.WhileActive(life)
		cause := in.follow(active)
		if active.Err() != nil {
			cause = module.ErrNotActive
		}
		release()
		if life.Err() != nil {
			return
		}
		in.links.Set(in.server.name, cause)
		if in.failures == 0 || cause.Error() != reported {
			reported = cause.Error()
			in.ctx.Do(func() {
				in.outputs.SetConnected(false)
				in.outputs.Fail(in.server.name, cause)
			})
		}
		select {
		case <-time.After(field.Backoff(in.failures)):
			in.failures++
		case <-life.Done():
			return
		}
	}
}

// follow emits what one session brings, and returns why it ended.
func (in *subscriber) follow(life context.Context) error {
	s, err := in.server.open(life)
	if err != nil {
		return err
	}
	defer s.close()
	sub, err := subscribe(s, in.interval)
	if err != nil {
		return err
	}
	missing := make([]uint32, len(in.nodes))
	for handle := range missing {
		missing[handle] = uint32(handle)
	}
	var retryAt time.Time
	for {
		if len(missing) > 0 && time.Now().After(retryAt) {
			missing, err = in.monitor(sub, missing)
			if err != nil {
				return err
			}
			retryAt = time.Now().Add(nodeRetry)
		}
		changes, skipped, err := sub.receive()
		if err == nil || len(changes) > 0 {
			in.links.Set(in.server.name, nil)
			in.ctx.Do(func() { in.emitAll(changes, skipped || in.failures > 0) })
			in.failures = 0
		}
		if err != nil {
			return err
		}
	}
}

// monitor returns the handles of the nodes that are still missing.
func (in *subscriber) monitor(sub *subscription, handles []uint32) (missing []uint32, err error) {
	if err := sub.session.refreshNamespaces(); err != nil {
		return nil, err
	}
	refused, err := sub.monitor(in.nodes, handles)
	missing = slices.Sorted(maps.Keys(refused))
	in.ctx.Do(func() {
		for _, handle := range missing {
			in.fail(handle, time.Time{}, refused[handle])
		}
	})
	return missing, err
}

var someLost = value.Gap{Count: 1, Inexact: true}

func (in *subscriber) emitAll(changes []*ua.MonitoredItemNotification, afterLoss bool) {
	in.outputs.SetConnected(true)
	if afterLoss {
		in.out.EmitGap(someLost)
	}
	now := time.Now()
	for _, c := range changes {
		if int64(c.ClientHandle) >= int64(len(in.nodes)) {
			in.outputs.Fail(in.server.name, fmt.Errorf("the server reported the handle %d, which no node has", c.ClientHandle))
			continue
		}
		if c.Value.Status&overflowBits == overflowBits {
			in.out.EmitGap(someLost)
		}
		in.emit(c.ClientHandle, c.Value, now)
	}
}

func (in *subscriber) emit(handle uint32, data *ua.DataValue, now time.Time) {
	at, err := timeOf(data, now)
	if err != nil {
		in.fail(handle, time.Time{}, err) // The value goes on: a wrong clock must not hide it.
	}
	v, err := valueOf(data)
	if err != nil {
		in.latest[handle] = change{}
		in.fail(handle, at, err)
		return
	}
	signal := value.MapOf(
		value.Pair("key", value.String(in.nodes[handle].name)),
		value.Pair("quality", value.String(qualityOf(data.Status))),
		value.Pair("value", v))
	// Each session begins with every node's present value, which may have been counted already.
	if last := in.latest[handle]; !at.IsZero() && at.Equal(last.at) && signal.Equal(last.value) {
		return
	}
	in.latest[handle] = change{at, signal}
	in.out.EmitAt(signal, at)
}

func (in *subscriber) fail(handle uint32, at time.Time, reason error) {
	name := in.nodes[handle].name
	in.outputs.FailAt(at, name, reason, value.Pair("key", value.String(name)))
}
