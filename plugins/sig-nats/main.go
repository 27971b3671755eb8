// Command sig-nats is the module nats: the capsules nats_in and nats_out, the export of terminals,
// and the capsule remote, which emits a terminal that another host exports.
package main

import (
	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/version"
)

var protocol = broker.Protocol{
	Module: "nats",
	Plain:  broker.Scheme{Name: "nats", Port: "4222"},
	Secure: broker.Scheme{Name: "tls", Port: "4222"},
}

func main() {
	gctune.KeepHeadroom(gctune.Fast)
	m := module.New(module.Info{Name: protocol.Module, Version: version.Version})
	c, share := declareClient(m), declareSharing(m)
	imports := &remotes{client: c, sharing: share}

	subject := broker.Topic{Word: "subject", Description: "The subject to publish to. ${input.key} and the like are filled in for each signal.", Check: checkSubject}
	stored := capsule.Bool("jetstream", "Keep each signal until a JetStream stream has stored it.").Or(value.Bool(false))
	m.Capsule(c.inType())
	m.Capsule(c.link.SinkType("nats_out", subject, expr.EscapeNATS, c.sender, stored))
	m.Capsule(imports.capsuleType())

	m.OnStart(c.connect)
	m.OnStop(c.close)
	declareExport(m, c, share)
	m.Serve()
}
