// Command sig-mail is the module mail: the capsule mail_out.
package main

import (
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/version"
)

func main() {
	gctune.KeepHeadroom(gctune.Thrifty)
	m := module.New(module.Info{Name: "mail", Version: version.Version})
	post := &post{
		server: declareServer(m),
		sent:   m.Counter("sent_total", "Mails that the server has accepted."),
	}
	m.Capsule(post.outType())
	m.Serve()
}
