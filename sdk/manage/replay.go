package manage

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"time"

	"github.com/sighost/sighost/sdk/access"
)

// A replay runs a service's history through it again, and sets its alarms beside those that were recorded.
var (
	StartReplay = declare(Operation{
		Name: "startReplay", Method: http.MethodPost, Path: "/services/{service}/replays", Role: access.Admin,
		Summary: "Begin to replay a service's history through its files, or through a draft",
		Body:    reflect.TypeFor[ReplayRequest](), Answer: reflect.TypeFor[Replay](), Status: http.StatusAccepted, ChangesNothing: true,
	})
	GetReplay = declare(Operation{
		Name: "getReplay", Method: http.MethodGet, Path: "/replays/{replay}", Role: access.Admin,
		Summary: "Wait a moment for a replay to end, and get its progress or its result",
		Answer:  reflect.TypeFor[Replay](),
	})
	DeleteReplay = declare(Operation{
		Name: "deleteReplay", Method: http.MethodDelete, Path: "/replays/{replay}", Role: access.Admin,
		Summary: "End and forget a replay",
		Answer:  reflect.TypeFor[Deleted](), ChangesNothing: true,
	})
)

// ReplayRequest says what to replay.
type ReplayRequest struct {
	// From and To are as in a query of the history. The default is the last day.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Params are each KEY=VALUE, and override the service's parameters.
	Params []string `json:"params,omitempty"`
	// Document is a draft of the service. Without it, that is as an apply would make it.
	Document json.RawMessage `json:"document,omitempty"`
}

// Replay is one that is under way, or its result. Times are Unix milliseconds.
type Replay struct {
	ID      string `json:"id"`
	Service string `json:"service"`
	// From and To are the span in which rises count.
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Progress goes from 0 to 1. Signals counts those that have been replayed, also before From.
	Progress float64 `json:"progress"`
	Signals  int64   `json:"signals"`
	// Done says that it has ended: with Error, or else with the rest.
	Done   bool            `json:"done"`
	Error  string          `json:"error,omitempty"`
	Alarms []ReplayedAlarm `json:"alarms"`
	// Notes say what may cause a difference or hide one, such as gaps and failures.
	Notes []string `json:"notes"`
}

// ReplayedAlarm counts the rises of one alarm.
type ReplayedAlarm struct {
	// Alarm is SERVICE/INSTANCE.
	Alarm string `json:"alarm"`
	// Recorded is absent if the history leaves the alarm out.
	Recorded *int `json:"recorded,omitempty"`
	Replayed int  `json:"replayed"`
	// Keys are the first 100 of those whose counts differ, and MoreKeys counts the others.
	Keys     []ReplayedKey `json:"keys"`
	MoreKeys int           `json:"more_keys,omitempty"`
}

// ReplayedKey counts the rises of one key.
type ReplayedKey struct {
	Key      string `json:"key"`
	Recorded int    `json:"recorded"`
	Replayed int    `json:"replayed"`
}

// Replay runs a replay to its end, or to that of ctx. Unless progress is nil, it is told of each step.
func (c Client) Replay(ctx context.Context, service string, request ReplayRequest, progress func(Replay)) (Replay, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return Replay{}, err
	}
	replay, err := send[Replay](ctx, c, Request{Operation: StartReplay, Arguments: []string{service}, Body: body})
	if err != nil {
		return replay, err
	}
	id := replay.ID
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_, _ = ask[Deleted](ctx, c, DeleteReplay, id) // Or the host ends it once nobody asks for it.
	}()
	for err == nil && !replay.Done {
		if progress != nil {
			progress(replay)
		}
		replay, err = ask[Replay](ctx, c, GetReplay, id)
	}
	if err == nil && replay.Error != "" {
		err = errors.New("the replay has failed: " + replay.Error)
	}
	return replay, err
}
