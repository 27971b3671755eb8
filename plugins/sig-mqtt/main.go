// Command sig-mqtt is the module mqtt: the capsules mqtt_in and mqtt_out, on one MQTT 5 connection.
package main

import (
	"context"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/version"
)

var protocol = broker.Protocol{
	Module: "mqtt",
	Plain:  broker.Scheme{Name: "mqtt", Port: "1883"},
	Secure: broker.Scheme{Name: "mqtts", Port: "8883"},
}

func main() {
	m := module.New(module.Info{Name: protocol.Module, Version: version.Version})
	c := newClient(broker.DeclareSettings(m, protocol), broker.DeclareLink(m))
	module.Setting(m, &c.id, "client_id", "The client's name at the broker. The default is random.")

	qos := capsule.Int("qos", "0 is at most once, 1 at least once, 2 exactly once.").Between(value.Int(0), value.Int(2)).Or(value.Int(1))
	retain := capsule.Bool("retain", "Have the broker keep the last message for later subscribers.").Or(value.Bool(false))
	filter := broker.Topic{Word: "topic", Description: "A topic filter: + stands for one level, a last # for any.", Check: checkFilter}
	topic := broker.Topic{Word: "topic", Description: "The topic to publish to.", Check: checkTopic}
	m.Capsule(c.link.SourceType("mqtt_in", filter, c.subscriber, qos))
	m.Capsule(c.link.SinkType("mqtt_out", topic, c.publisher, qos, retain))

	m.OnStart(func(ctx context.Context) error {
		m.Go(c.run)
		c.link.AwaitAttempt(ctx)
		return nil
	})
	m.Serve()
}
