// Command sig-mqtt is the module mqtt: the capsules mqtt_in, mqtt_out and sparkplug_in, over MQTT 5 or
// 3.1.1. Each service that receives has a session of its own, and all publish through one more connection.
//
// delivery.go follows a message that comes in, and publisher.go one that goes out.
package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/gctune"
	release "github.com/sighost/sighost/sdk/x/version"
)

const inType = "mqtt_in"

var protocol = broker.Protocol{
	Module: "mqtt",
	Plain:  broker.Scheme{Name: "mqtt", Port: "1883"},
	Secure: broker.Scheme{Name: "mqtts", Port: "8883"},
}

func main() {
	gctune.KeepHeadroom(gctune.Fast)
	m := module.New(module.Info{Name: protocol.Module, Version: release.Version, MayKeepFiles: true})
	c := &client{settings: broker.DeclareSettings(m, protocol), link: broker.DeclareLink(m), log: m.Log()}
	c.expiry.Store(int64(sessionExpiry))
	in := &sessions{client: c, spawn: m.Go, brokerQueue: 1000, byService: map[string]*session{}}
	out := newPublisher(c)
	out.beforeUp = in.awaitSubscriptions
	online := &presence{client: c}

	declareSettings(m, in, online)
	declareCapsules(m, in, out)
	m.Status(func() string { return status(c, in) })
	m.OnStart(func(ctx context.Context) error {
		c.ids.project, c.records = m.ProjectID(), records(m.StateDir())
		err := m.WatchInstances(ctx, in.follow)
		if err != nil {
			return err
		}
		in.resume()
		out.session.Store(c.records.publisherSession())
		m.Go(func(ctx context.Context) { c.stayConnected(ctx, out, nil) })
		if online.topic != "" {
			m.Go(func(ctx context.Context) { c.stayConnected(ctx, online, nil) })
		}
		c.link.AwaitAttempt(ctx)
		return nil
	})
	m.Serve()
}

func declareSettings(m *module.Module, in *sessions, online *presence) {
	c, name := in.client, "auto"
	module.Setting(m, &c.ids.setting, "client_id",
		"The id that publishes. A service's session has this, a hyphen and the service's name. By default the ids are derived from the machine and the project's path.")
	module.Setting(m, &name, "version", "The version of MQTT. With auto it is 5, or 3.1.1 if the broker refuses that.", module.OneOf("auto", "5", "3.1.1"))
	module.Setting(m, &in.brokerQueue, "broker_queue", "How many messages the broker queues for a session; 0 for no limit. A backlog that long ends in a gap.")
	module.Setting(m, &online.topic, "status_topic", "A topic at which the broker keeps online while this module is connected, and else offline.")
	m.OnConfigure(func() error {
		c.version = map[string]version{"5": mqtt5, "3.1.1": mqtt311}[name]
		topicErr := checkTopic(online.topic)
		switch {
		case in.brokerQueue < 0:
			return fmt.Errorf("mqtt.broker_queue is %d, and must be 0 or more", in.brokerQueue)
		case online.topic != "" && topicErr != nil:
			return fmt.Errorf("mqtt.status_topic %w", topicErr)
		}
		return nil
	})
}

func declareCapsules(m *module.Module, in *sessions, out *publisher) {
	qos := capsule.Int("qos", "0 is at most once, 1 at least once, 2 exactly once. It is lowered to the broker's highest.").
		Between(value.Int(0), value.Int(2)).Or(value.Int(1))
	retained := capsule.Bool("retained", "Emit the messages that the broker had retained before the subscription.").Or(value.Bool(true))
	retain := capsule.Bool("retain", "Have the broker keep the last message for later subscribers.").Or(value.Bool(false))
	filter := broker.Topic{Word: "topic", Description: "A topic filter: + stands for one level, a last # for any. $share/GROUP/FILTER divides the messages among a group.", Check: checkFilter}
	topic := broker.Topic{Word: "topic", Description: "The topic to publish to. ${input.key} and the like are filled in for each signal.", Check: checkTopic}
	link := in.client.link
	source := link.SourceType(inType, filter, in.newListener, qos, retained)
	source.Resumes = true
	m.Capsule(source)
	m.Capsule(sparkplugType(in.client))
	m.Capsule(link.SinkType("mqtt_out", topic, expr.EscapeMQTT, out.newInstance, qos, retain))
}

func status(c *client, in *sessions) string {
	parts := []string{c.link.Status()}
	if c.link.IsUp() {
		if version(c.spoken.Load()) == mqtt311 {
			parts = append(parts, "MQTT 3.1.1")
		}
		parts = append(parts, c.shortExpiry(), in.trouble())
	}
	parts = append(parts, c.recentTakeover())
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
