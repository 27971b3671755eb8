// Some servers' certificates have a negative serial number, which Go refuses by default. Trust does not rest on it.
//go:debug x509negativeserial=1

// Command sig-opcua is the module opcua: the capsule opcua_in, and a route that browses a server's nodes.
package main

import (
	"context"

	"github.com/sighost/sighost/plugins/internal/field"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/module"
)

func main() {
	m := field.NewModule(module.Info{Name: "opcua", After: []string{module.HTTPServer}, MayKeepFiles: true})
	s := declareSettings(m)
	m.OnStart(func(context.Context) error {
		if !s.anySecured() {
			return nil
		}
		return s.certificates.start(m)
	})
	m.Capsule(inType(s, field.DeclareLinks(m)))
	m.HandleFunc("GET /opcua/nodes/{$}", access.Admin, s.serveNodes)
	m.Serve()
}
