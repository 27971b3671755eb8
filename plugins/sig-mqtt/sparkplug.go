package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/plugins/sig-mqtt/internal/sparkplug"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// The packet ids of a host application's subscriptions.
const (
	stateSubscription = iota + 2
	groupSubscription
)

func sparkplugType(c *client) capsule.Type {
	return capsule.Type{
		Name:            "sparkplug_in",
		Category:        "source",
		Description:     "Emits the metrics of a Sparkplug B group as {key, metric, value}, and {key, online} at online.",
		Outputs:         []string{capsule.Default, sparkplug.OnlineOutput, broker.ErrorOutput, broker.ConnectedOutput},
		FailureOutput:   broker.ErrorOutput,
		ConnectedOutput: broker.ConnectedOutput,
		Properties: []capsule.Property{
			capsule.String("group", "The group's id."),
			capsule.String("node", "The one edge node to follow. By default it is all of the group's.").Or(value.String("")),
			capsule.String("host_id", "The id under which to publish STATE, for nodes that wait for their primary host.").Or(value.String("")),
		},
		Check: checkSparkplugIDs,
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			return newHostApplication(c, ctx, p), nil
		},
	}
}

func checkSparkplugIDs(p capsule.Properties) error {
	for _, name := range []string{"group", "node", "host_id"} {
		id := p.String(name)
		err := checkTopic(id)
		if strings.Contains(id, "/") {
			err = errors.New("must not hold a /")
		}
		if err != nil && (id != "" || name == "group") {
			return &capsule.PropertyError{Property: name, Err: err}
		}
	}
	return nil
}

// hostApplication is an instance of sparkplug_in. Sparkplug has no backlog: a host connects with a clean
// session and a will of its own, and births tell it the rest.
type hostApplication struct {
	client     *client
	ctx        capsule.Context
	group      *sparkplug.Group // the service's
	inbox      *broker.Inbox
	node       string
	filter     string
	stateTopic string // "" without a host id
	clientID   string
	started    func() // ends the wait of the instance's start
	conn       atomic.Pointer[connection]
	subscribed atomic.Bool // it, or an instance whose state it took over, has been

	// These belong to stayConnected.
	since   int64 // the timestamp of this connection's STATE
	message incoming
	refused bool
}

var _ capsule.Stateful = (*hostApplication)(nil)

// hostState is the payload of STATE.
type hostState struct {
	Online    bool  `json:"online"`
	Timestamp int64 `json:"timestamp"`
}

func newHostApplication(c *client, ctx capsule.Context, p capsule.Properties) *hostApplication {
	h := &hostApplication{
		client: c, ctx: ctx, group: sparkplug.NewGroup(ctx, p.String("group")), node: p.String("node"),
		filter:   strings.Join([]string{sparkplug.Namespace, p.String("group"), "+", cmp.Or(p.String("node"), "+"), "#"}, "/"),
		clientID: c.ids.ofService(ctx.Service() + ":" + ctx.Instance()),
	}
	if id := p.String("host_id"); id != "" {
		h.stateTopic = sparkplug.Namespace + "/STATE/" + id
	}
	h.group.Publish = h.publish
	h.group.Refuse = func(topic string, body []byte, reason error) { c.link.Report(ctx, "topic", topic, body, reason) }
	h.inbox = c.link.NewInbox(ctx, h.group)
	ctx.After(0, func() { // By then it has been restored, if it is at all.
		starting, started := context.WithTimeout(context.Background(), broker.StartWait)
		h.started = started
		ctx.Go(func(running context.Context) { c.stayConnected(running, h, nil) })
		<-starting.Done()
	})
	return h
}

func (*hostApplication) Handle(string, value.Value) {}

func (h *hostApplication) Drain() bool {
	h.inbox.Empty()
	return true
}

func (h *hostApplication) State() value.Value {
	if !h.subscribed.Load() {
		return value.MapOf()
	}
	return value.MapOf(value.Pair("filter", value.String(h.filter)), value.Pair("online", h.group.State()))
}

func (h *hostApplication) Restore(state value.Value) error {
	filter, _ := state.Field("filter")
	if filter != value.String(h.filter) {
		return nil
	}
	h.subscribed.Store(true)
	online, _ := state.Field("online")
	return h.group.Restore(online)
}

func (h *hostApplication) publish(topic string, body []byte) {
	if conn := h.conn.Load(); conn != nil {
		conn.send(appendPublish(nil, &outgoing{Item: sink.Item{Address: topic, Body: body}}, conn.version))
	}
}

func (h *hostApplication) state(online bool) []byte {
	body, _ := json.Marshal(hostState{Online: online, Timestamp: h.since}) // It cannot fail.
	return body
}

func (h *hostApplication) greeting() greeting {
	h.since = time.Now().UnixMilli()
	onStall := func(stalled bool) { h.inbox.SetConnected(!stalled && h.conn.Load() != nil) }
	return greeting{clientID: h.clientID, will: broker.Message{Topic: []byte(h.stateTopic), Payload: h.state(false)}, onStall: onStall}
}

func (h *hostApplication) serve(ctx context.Context, conn *connection) (provoked bool, cause error) {
	defer h.inbox.Call(0, h.group.Disconnected)
	defer h.conn.Store(nil)
	qos := min(1, conn.maxQoS)
	if h.stateTopic != "" {
		conn.subscribe(stateSubscription, packets.SubOptions{Topic: h.stateTopic, QoS: qos})
	}
	conn.subscribe(groupSubscription, packets.SubOptions{Topic: h.filter, QoS: qos})
	return false, conn.run(ctx, h)
}

func (h *hostApplication) handle(conn *connection, p packet) error {
	if p.kind == packets.PUBLISH {
		return h.receive(conn, p)
	}
	packetID, code, err := parseAck(p)
	switch {
	case err != nil:
		return err
	case p.kind == packets.PUBACK && code >= firstFailure:
		h.ctx.Reject(fmt.Errorf("cannot publish STATE: %w", outcomeOf(p.kind, code)))
	case packetID == groupSubscription && code >= firstFailure:
		return h.refuse(code)
	case packetID == groupSubscription:
		h.begin(conn)
	}
	return nil
}

func (h *hostApplication) refuse(code byte) error {
	err := fmt.Errorf("the broker refused the subscription to %q, which is tried again: %w", h.filter, subscriptionError(code))
	if !h.refused {
		h.ctx.Reject(err)
	}
	h.refused = true
	return err
}

func (h *hostApplication) begin(conn *connection) {
	h.conn.Store(conn)
	h.refused = false
	h.ctx.SetProblem(nil)
	if h.stateTopic != "" {
		conn.retain(h.stateTopic, h.state(true))
	}
	before := h.subscribed.Swap(true)
	if before {
		h.inbox.MissSome()
	}
	h.inbox.Call(0, func() { h.group.Renew(h.node) })
	h.inbox.SetConnected(true)
	h.started()
}

func (h *hostApplication) receive(conn *connection, p packet) error {
	m := &h.message
	err := m.parse(p, conn.version)
	if err != nil {
		return err
	}
	if m.qos > 0 {
		conn.send(appendAck(nil, packets.PUBACK, m.packetID))
	}
	if string(m.Topic) != h.stateTopic {
		h.inbox.Put(&m.Message)
		return nil
	}
	// The will of another connection says that we are offline, and nodes go by the latest timestamp.
	var said hostState
	err = json.Unmarshal(m.Payload, &said)
	switch {
	case err != nil || said.Online || m.Retained || h.conn.Load() == nil:
	case said.Timestamp > h.since && said.Timestamp < time.Now().UnixMilli():
		return errors.New("a later connection with its host_id has ended")
	default:
		conn.retain(h.stateTopic, h.state(true))
	}
	return nil
}

func (*hostApplication) idle() {}

func (h *hostApplication) farewell(conn *connection) {
	if h.stateTopic != "" {
		conn.retain(h.stateTopic, h.state(false))
	}
}

func (h *hostApplication) down(cause error) {
	h.ctx.Log().Debug("no connection to the broker; retrying", "error", cause)
	h.ctx.SetProblem(cause)
	h.inbox.SetConnected(false)
	h.started()
}
