package main

import (
	"encoding/json"
	"net/http"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

// health gives the host's answer the status that a probe goes by.
func (a api) health(w http.ResponseWriter, r *http.Request) {
	reply, err := a.call(manage.GetHealth, w, r)
	var health manage.Health
	if err == nil {
		err = json.Unmarshal(reply.JSON, &health)
	}
	switch {
	case err != nil:
		fault.Write(w, err)
	case health.Ready:
		writeJSON(w, http.StatusOK, reply.JSON)
	default:
		writeJSON(w, http.StatusServiceUnavailable, reply.JSON)
	}
}
