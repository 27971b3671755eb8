// Command sig-console is the module console: it serves a live view of the host's signals at /ui/.
package main

import (
	"context"
	"net/http"
	"time"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/x/version"
)

func main() {
	m := module.New(module.Info{Name: "console", Version: version.Version})
	files := site{}
	m.OnStart(func(context.Context) error { return files.load() })
	m.Handle("GET "+root, access.Public, files)
	m.Handle("GET /{$}", access.Public, http.RedirectHandler(root+"/", http.StatusFound))
	m.HandleFunc("GET "+root+"/session/{$}", access.Read, func(w http.ResponseWriter, r *http.Request) {
		serveSession(w, r, m.Manage())
	})
	m.Serve()
}

// session is what the page must know even where mgmt_http is disabled.
type session struct {
	Role access.Role `json:"role"`
	// Time is the host's clock in Unix milliseconds, by which charts scroll.
	Time    int64           `json:"time"`
	Modules []sessionModule `json:"modules"`
}

type sessionModule struct {
	Name  string       `json:"name"`
	State manage.State `json:"state"`
}

func serveSession(w http.ResponseWriter, r *http.Request, host manage.Client) {
	modules, err := host.Modules(r.Context())
	if err != nil {
		fault.Write(w, err)
		return
	}
	answer := session{Role: access.CallerOf(r.Context()).Role, Time: time.Now().UnixMilli()}
	for _, m := range modules {
		answer.Modules = append(answer.Modules, sessionModule{m.Name, m.State})
	}
	fault.WriteJSON(w, http.StatusOK, answer)
}
