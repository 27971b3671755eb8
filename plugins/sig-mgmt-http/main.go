// Command sig-mgmt-http is the module mgmt_http: the host's management operations as a REST API.
// It keeps no state, and leaves every decision to the host.
package main

import (
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/journal"
	"github.com/sighost/sighost/sdk/x/version"
)

func main() {
	gctune.KeepHeadroom(gctune.Thrifty)
	m := module.New(module.Info{Name: "mgmt_http", Version: version.Version, Role: access.Admin})
	a := api{host: m.Manage(), pipeline: m.Pipeline, log: m.Log()}
	for _, op := range manage.Operations {
		switch op {
		case manage.Inject:
			m.HandleFunc(pattern(op), op.Role, a.inject, module.Streaming)
		case manage.GetMetrics:
			m.HandleFunc(pattern(op), op.Role, a.metrics)
		case manage.GetHealth:
			m.HandleFunc(pattern(op), op.Role, a.health)
		case manage.GetAlarmJournal:
			m.HandleFunc(fallbackPattern(op), op.Role, a.fromRecentEvents(op, journal.ServeEvents))
		case manage.GetAlarmReport:
			m.HandleFunc(fallbackPattern(op), op.Role, a.fromRecentEvents(op, journal.ServeReport))
		default:
			m.HandleFunc(pattern(op), op.Role, a.forward(op))
		}
	}
	m.HandleFunc(pattern(getOpenAPI), getOpenAPI.Role, serveOpenAPI)
	m.Serve()
}
