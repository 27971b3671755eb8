// Package sparkplug follows the edge nodes of a Sparkplug B group, as a host application does.
package sparkplug

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/plugins/internal/payload"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// Namespace is the first level of every topic.
	Namespace = "spBv1.0"
	// OnlineOutput says whether a node or device is alive.
	OnlineOutput = "online"

	// rebirthPause is the least time between two requests to a node, whose birth may be large.
	rebirthPause = 5 * time.Second
	// birthLimit is how long a node or device that owes a birth still counts as online.
	birthLimit = 10 * time.Second
	// maxMemory bounds what is known of nodes, devices and metrics, each of which counts as its name and entrySize.
	maxMemory = 128 << 20
	entrySize = 128
)

var errFull = fmt.Errorf("the group's nodes, devices and metrics take over %d MiB; give each node an instance of its own", maxMemory>>20)

// Group turns the messages of one group into signals. It is for the service's goroutine.
type Group struct {
	// Publish sends a message at QoS 0, if there is a connection.
	Publish func(topic string, body []byte)
	// Refuse reports what cannot be used.
	Refuse func(topic string, body []byte, reason error)

	ctx     capsule.Context
	name    string
	out     capsule.Output
	batch   value.Batch
	nodes   map[string]*node
	memory  int
	state   value.Value
	changed bool // since state was made
}

type node struct {
	name string
	// members are the node itself and its devices, by key. Only those that are online are kept.
	members map[string]*member
	born    bool // its birth is known, and these two with it
	bdSeq   *uint64
	seq     byte // the next that is due

	askedAt    time.Time
	cancelAsk  func() // nil unless a request for a rebirth is put off
	cancelWait func() // nil unless its members' births are waited for
}

// NewGroup returns one that knows no node yet. The type of ctx must have the [OnlineOutput].
func NewGroup(ctx capsule.Context, name string) *Group {
	return &Group{ctx: ctx, name: name, out: ctx.Output(capsule.Default), nodes: map[string]*node{}, changed: true}
}

// Read implements [broker.Reader].
func (g *Group) Read(m *broker.Message) {
	topic := string(m.Topic)
	err := g.read(topic, m)
	if err != nil {
		g.Flush()
		g.Refuse(topic, m.Payload, err)
	}
}

func (g *Group) read(topic string, m *broker.Message) error {
	levels := strings.SplitN(topic, "/", 4)
	if len(levels) < 4 || levels[2] == "NCMD" || levels[2] == "DCMD" || m.Retained { // A retained one may be of any age.
		return nil
	}
	kind, key := levels[2], levels[3]
	name, _, ofDevice := strings.Cut(key, "/")
	if !slices.Contains([]string{"NBIRTH", "NDATA", "NDEATH", "DBIRTH", "DDATA", "DDEATH"}, kind) || ofDevice != (kind[0] == 'D') {
		return errors.New("the topic is not one of Sparkplug's")
	}
	if m.Cut > 0 {
		return payload.TooLarge(len(m.Payload) + m.Cut)
	}
	p, err := decode(m.Payload)
	if err != nil {
		return err
	}
	n, err := g.node(name)
	if err != nil {
		return err
	}
	switch kind {
	case "NDEATH":
		g.endSession(n, p)
		return nil
	case "NBIRTH":
		g.beginSession(n, p)
	}
	if !g.follows(n, p) {
		return nil
	}
	switch kind {
	case "DDEATH":
		g.setOffline(n, key)
	case "NBIRTH", "DBIRTH":
		return g.readBirth(n, key, topic, p)
	default:
		g.readData(n, key, topic, p)
	}
	return nil
}

func (g *Group) node(name string) (*node, error) {
	n := g.nodes[name]
	if n != nil {
		return n, nil
	}
	if g.memory >= maxMemory {
		return nil, errFull
	}
	n = &node{name: name, members: map[string]*member{}}
	g.nodes[name] = n
	g.memory += len(name) + entrySize
	return n, nil
}

func bdSeqOf(p *Payload) *uint64 {
	if m := p.find("bdSeq"); m != nil {
		return new(m.bits())
	}
	return nil
}

// beginSession takes a node's birth. Its devices have to be born again too.
func (g *Group) beginSession(n *node, p *Payload) {
	g.forgetBirths(n)
	n.born, n.bdSeq, n.seq = true, bdSeqOf(p), byte(p.GetSeq())
	stop(&n.cancelAsk)
	g.awaitBirths(n)
}

// endSession takes a node's death. It ignores the will of an earlier connection, which a broker may publish after the next birth.
func (g *Group) endSession(n *node, p *Payload) {
	bdSeq := bdSeqOf(p)
	isOwn := n.born // A node may have no bdSeq at all.
	if n.bdSeq != nil {
		isOwn = bdSeq != nil && *bdSeq == *n.bdSeq
	}
	if !isOwn {
		return
	}
	n.born, n.askedAt = false, time.Time{}
	stop(&n.cancelAsk)
	stop(&n.cancelWait)
	for _, key := range slices.Sorted(maps.Keys(n.members)) {
		g.setOffline(n, key)
	}
}

// follows checks a message's place in its node's session, and reports whether it can be read.
func (g *Group) follows(n *node, p *Payload) bool {
	seq := byte(p.GetSeq())
	if !n.born || seq != n.seq {
		g.missed(n)
	}
	// A birth has the seq 0. If one may be among the lost messages, so may other aliases.
	if seq < n.seq || (n.seq == 0 && seq > 0) {
		g.forgetBirths(n)
	}
	n.seq = seq + 1
	return n.born
}

func (g *Group) missed(n *node) {
	g.batch.AddGap(value.Gap{Count: 1, Inexact: true})
	g.askForRebirth(n)
}

func (g *Group) forgetBirths(n *node) {
	if !n.born {
		return
	}
	n.born = false
	for _, m := range n.members {
		g.memory -= m.forget()
	}
	g.awaitBirths(n)
}

func (g *Group) askForRebirth(n *node) {
	if n.cancelAsk != nil {
		return
	}
	if wait := n.askedAt.Add(rebirthPause).Sub(g.ctx.Now()); wait > 0 {
		n.cancelAsk = g.ctx.After(wait, func() {
			n.cancelAsk = nil
			if !n.born {
				g.ctx.Reject(fmt.Errorf("the node %.80q is asked for a rebirth again; may we publish to its NCMD topic?", n.name))
			}
			g.askForRebirth(n)
		})
		return
	}
	n.askedAt = g.ctx.Now()
	now := new(uint64(n.askedAt.UnixMilli()))
	rebirth := &Metric{Name: new("Node Control/Rebirth"), Timestamp: now, Datatype: new(uint32(typeBoolean)), BooleanValue: new(true)}
	request, _ := proto.Marshal(&Payload{Timestamp: now, Metrics: []*Metric{rebirth}}) // It has no required field.
	g.Publish(strings.Join([]string{Namespace, g.name, "NCMD", n.name}, "/"), request)
}

// awaitBirths takes the members for dead that are not born in time. Nothing else tells of a death that was missed.
func (g *Group) awaitBirths(n *node) {
	stop(&n.cancelWait)
	n.cancelWait = g.ctx.After(birthLimit, func() {
		for _, key := range slices.Sorted(maps.Keys(n.members)) {
			if !n.members[key].born() {
				g.setOffline(n, key)
			}
		}
	})
}

func stop(cancel *func()) {
	if *cancel != nil {
		(*cancel)()
		*cancel = nil
	}
}

func (g *Group) setOnline(n *node, key string) *member {
	if n.members[key] == nil {
		n.members[key], g.changed = &member{}, true
		g.memory += len(key) + entrySize
	}
	return n.members[key]
}

func (g *Group) setOffline(n *node, key string) {
	if m := n.members[key]; m != nil {
		g.memory -= m.forget() + len(key) + entrySize
		delete(n.members, key)
		g.changed = true
	}
	g.emitOnline(key, false)
}

func (g *Group) emitOnline(key string, online bool) {
	g.Flush()
	g.ctx.Output(OnlineOutput).Emit(value.MapOf(value.Pair("key", text(key)), value.Pair("online", value.Bool(online))))
}

// Disconnected is told that no birth can come for now.
func (g *Group) Disconnected() {
	for _, n := range g.nodes {
		stop(&n.cancelAsk)
		stop(&n.cancelWait)
	}
}

// Renew asks for the births of the nodes that were online, and of one more unless that is "". It is for each
// new connection: a node that reports only changes may have nothing else to say for days.
func (g *Group) Renew(also string) {
	if also != "" {
		_, _ = g.node(also) // If there is no room, its messages say so.
	}
	for _, n := range g.nodes {
		g.forgetBirths(n)
		if len(n.members) > 0 || n.name == also {
			stop(&n.cancelAsk)
			n.askedAt = time.Time{}
			g.askForRebirth(n)
			g.awaitBirths(n)
		}
	}
}

// Miss implements [broker.Reader]. The lost messages may be of any node, and a death among them leaves no hole.
func (g *Group) Miss(gap value.Gap) {
	if !gap.Inexact {
		g.ctx.Discard(gap.Count)
		for _, n := range g.nodes {
			if n.born {
				g.forgetBirths(n)
				g.askForRebirth(n)
			}
		}
	}
	g.batch.AddGap(value.Gap{Count: gap.Count, Inexact: true}) // A message has any number of metrics.
}

// Flush implements [broker.Reader].
func (g *Group) Flush() {
	if len(g.batch.Packed()) > 0 {
		g.out.EmitBatch(g.batch)
		g.batch.Reset()
	}
}

// State is the keys that are online.
func (g *Group) State() value.Value {
	if !g.changed {
		return g.state
	}
	var keys []value.Value
	for _, name := range slices.Sorted(maps.Keys(g.nodes)) {
		for _, key := range slices.Sorted(maps.Keys(g.nodes[name].members)) {
			keys = append(keys, text(key))
		}
	}
	g.state, g.changed = value.List(keys...), false
	return g.state
}

// Restore takes over a [Group.State].
func (g *Group) Restore(state value.Value) error {
	for item := range state.Items() {
		key, _ := item.AsString()
		name, _, _ := strings.Cut(key, "/")
		n, err := g.node(name)
		if err != nil {
			return err
		}
		g.setOnline(n, key)
	}
	return nil
}
