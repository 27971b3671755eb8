// Command sig-mqtt is the module mqtt: the capsules mqtt_in and mqtt_out, over MQTT 5. Each service
// that receives has a session of its own, and all publish through one more connection.
package main

import (
	"context"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/version"
)

const inType = "mqtt_in"

var protocol = broker.Protocol{
	Module: "mqtt",
	Plain:  broker.Scheme{Name: "mqtt", Port: "1883"},
	Secure: broker.Scheme{Name: "mqtts", Port: "8883"},
}

func main() {
	gctune.KeepHeadroom(gctune.Fast)
	m := module.New(module.Info{Name: protocol.Module, Version: version.Version, MayKeepFiles: true})
	c := &client{settings: broker.DeclareSettings(m, protocol), link: broker.DeclareLink(m), log: m.Log()}
	in := &sessions{client: c, spawn: m.Go, describe: m.Manage().Service, byService: map[string]*session{}}
	out := newPublisher(c)
	out.beforeUp = in.catchUp
	module.Setting(m, &in.names.setting, "client_id",
		"The id that publishes. A service's session has this, a hyphen and the service's name. By default the ids are derived from the machine and the project's path.")

	declareCapsules(m, in, out)
	m.Status(func() string { return status(c, in) })
	m.OnStart(func(ctx context.Context) error {
		in.names.project, in.records = m.ProjectID(), records(m.StateDir())
		in.resume()
		out.clientID = in.names.ofPublisher()
		m.Go(func(ctx context.Context) { c.stayConnected(ctx, out, nil) })
		c.link.AwaitAttempt(ctx)
		return nil
	})
	m.Serve()
}

func declareCapsules(m *module.Module, in *sessions, out *publisher) {
	qos := capsule.Int("qos", "0 is at most once, 1 at least once, 2 exactly once. It is lowered to the broker's highest.").
		Between(value.Int(0), value.Int(2)).Or(value.Int(1))
	retained := capsule.Bool("retained", "Emit the messages that the broker had retained before the subscription.").Or(value.Bool(true))
	retain := capsule.Bool("retain", "Have the broker keep the last message for later subscribers.").Or(value.Bool(false))
	filter := broker.Topic{Word: "topic", Description: "A topic filter: + stands for one level, a last # for any. $share/GROUP/FILTER divides the messages among a group.", Check: checkFilter}
	topic := broker.Topic{Word: "topic", Description: "The topic to publish to. ${input.key} and the like are filled in for each signal.", Check: checkTopic}
	link := in.client.link
	m.Capsule(link.SourceType(inType, filter, in.newListener, qos, retained))
	m.Capsule(link.SinkType("mqtt_out", topic, expr.EscapeMQTT, out.sender, qos, retain))
}

func status(c *client, in *sessions) string {
	line := c.link.Status()
	if trouble := in.trouble(); trouble != "" && c.link.IsUp() {
		line += "; " + trouble
	}
	if takeover := c.recentTakeover(); takeover != "" {
		line += "; " + takeover
	}
	return line
}
