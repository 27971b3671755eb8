// Command sig-console is the module console: it serves the page at /ui/ that shows and edits a host's services.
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
	files := &site{}
	m.OnStart(func(context.Context) error { return files.load() })
	m.Handle("GET "+root, access.Public, files)
	m.HandleFunc("GET /{$}", access.Public, redirectToPage)
	// The host refuses this POST if it would refuse the page's WebSocket, and this refusal the page can read.
	m.HandleFunc("POST "+root+"/origin/{$}", access.Public, func(w http.ResponseWriter, _ *http.Request) {
		fault.WriteJSON(w, http.StatusOK, struct{}{})
	})
	m.HandleFunc("GET "+root+"/session/{$}", access.Read, func(w http.ResponseWriter, r *http.Request) {
		serveSession(w, r, m.Manage())
	})
	m.Serve()
}

// session is what the page must know even where mgmt_http is disabled.
type session struct {
	Role access.Role `json:"role"`
	// Patterns limit what the caller may see. The page forgets all that it has seen when they change.
	Patterns []string `json:"patterns,omitempty"`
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
	caller := access.CallerOf(r.Context())
	answer := session{Role: caller.Role, Time: time.Now().UnixMilli()}
	for _, pattern := range caller.Patterns {
		answer.Patterns = append(answer.Patterns, pattern.String())
	}
	for _, m := range modules {
		answer.Modules = append(answer.Modules, sessionModule{m.Name, m.State})
	}
	fault.WriteJSON(w, http.StatusOK, answer)
}
