package main

import (
	"encoding/json"
	"net/http"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/journal"
)

// fallbackPattern has no method, so that the same route of the module history wins over it.
func fallbackPattern(op manage.Operation) string { return op.Path + "/{$}" }

// fromRecentEvents answers for the alarms' record from the newest events, which the host keeps.
func (a api) fromRecentEvents(op manage.Operation, serve func(http.ResponseWriter, *http.Request, journal.Source)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			fault.Write(w, fault.New(fault.MethodNotAllowed, "%s takes only GET", op.Path))
			return
		}
		var events journal.List
		reply, err := a.host.Call(r.Context(), manage.Request{Operation: op})
		if err == nil {
			err = json.Unmarshal(reply.JSON, &events)
		}
		if err != nil {
			fault.Write(w, err)
			return
		}
		serve(w, r, events)
	}
}
