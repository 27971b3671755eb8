package manage_test

import (
	"net/http"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
)

// tourReplay visits the routes of a replay, which need a host with a history.
func tourReplay(t *testing.T, check func(t *testing.T, request, body string, response rig.Response)) {
	t.Helper()
	a := start(t, files{"services/cold.yaml": "capsules:\n  in: {type: relay}\n  warm: {type: alarm, from: in, key: '1', raise: input > 5}\n"}, "--module", "history")
	visit := func(request, body string, status int) manage.Replay {
		response := a.do(request, body).Want(t, status)
		check(t, request, body, response)
		return rig.Decode[manage.Replay](t, response)
	}
	a.do("POST /services/cold/instances/in/inputs/__default_terminal_value", "7").Want(t, http.StatusAccepted)
	replay := visit("POST /services/cold/replays", `{"from":"-1h","document":{"capsules":{"in":{"type":"relay"}}}}`, http.StatusAccepted)
	for !replay.Done {
		replay = visit("GET /replays/"+replay.ID, "", http.StatusOK)
	}
	wantEqual(t, replay.Alarms, []manage.ReplayedAlarm{{Alarm: "cold/warm", Recorded: new(1), Keys: []manage.ReplayedKey{{Key: "1", Recorded: 1}}}})
	visit("DELETE /replays/"+replay.ID, "", http.StatusOK)
}
