// Command sig-http-client is the module http_client: the capsules http_poll and http_out.
package main

import (
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/version"
)

func main() {
	gctune.KeepHeadroom(gctune.Thrifty)
	m := module.New(module.Info{Name: "http_client", Version: version.Version})
	c := newClient(m)
	var secretsText string
	module.Setting(m, &secretsText, "secrets", "One a line: NAME ORIGIN VALUE, or NAME URL for a secret address. Give it as @FILE", module.Secret)
	m.OnConfigure(func() (err error) {
		c.secrets, err = parseSecrets(secretsText)
		return err
	})
	m.Capsule(c.pollType())
	m.Capsule(c.outType())
	m.Status(c.status)
	m.Serve()
}
