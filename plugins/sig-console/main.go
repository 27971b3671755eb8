// Command sig-console is the module console: it serves the page at /ui/ that shows and edits a host's services.
package main

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/x/version"
)

const askTimeout = 10 * time.Second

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
	m.HandleFunc("GET "+root+"/session/{$}", access.Read, answering(m, describeSession))
	m.HandleFunc("GET "+root+"/find/{$}", access.Read, answering(m, find))
	m.Serve()
}

// answering serves as JSON what a function learns from the host, within the caller's rights.
func answering[Answer any](m *module.Module, ask func(context.Context, manage.Client, url.Values) (Answer, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), askTimeout)
		defer cancel()
		answer, err := ask(ctx, m.Manage(), r.URL.Query())
		if err != nil {
			fault.Write(w, err)
			return
		}
		fault.WriteJSON(w, http.StatusOK, answer)
	}
}
