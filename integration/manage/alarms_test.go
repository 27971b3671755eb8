package manage_test

import (
	"net/http"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
)

// tourAlarms visits the routes of the alarm list, with something on it.
func tourAlarms(t *testing.T, check func(t *testing.T, request, body string, response rig.Response)) {
	t.Helper()
	a := start(t, files{"services/cold.yaml": "capsules:\n  warm: {type: alarm, key: input, raise: input > 5}\n"})
	a.do("POST /services/cold/instances/warm/inputs/__default_terminal_value", "7").Want(t, http.StatusAccepted)
	for _, visit := range []struct {
		request, body string
		status        int
	}{
		{"POST /alarms/acknowledge", `{"filter":{"key":7},"through":1,"note":"seen"}`, http.StatusOK},
		{"POST /alarms/shelves", `{"service":"cold","key":"7","for":"1h"}`, http.StatusCreated},
		{"GET /alarms", "", http.StatusOK},
		{"GET /alarms/keys", "", http.StatusOK},
		{"DELETE /alarms/shelves/1", "", http.StatusOK},
		{"DELETE /alarms/shelves/1", "", http.StatusNotFound},
		{"GET /alarms/journal", "", http.StatusOK},
		{"GET /alarms/report", "", http.StatusOK},
		{"GET /alarms/report?format=csv", "", http.StatusOK},
	} {
		check(t, visit.request, visit.body, a.do(visit.request, visit.body).Want(t, visit.status))
	}
}
