// Command refuser is a module that turns down every upgrade, and says what it was told.
package main

import (
	"net/http"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/module"
)

func main() {
	m := module.New(module.Info{Name: "refuser", Version: "1"})
	m.HandleFunc("GET /refuse", access.Read, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "keep-alive")
		fault.Write(w, fault.New(fault.NotRunning, "no, to the role %s with %v", access.CallerOf(r.Context()).Role, r.Header))
	}, module.Upgrade)
	m.Serve()
}
