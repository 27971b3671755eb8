package manage

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"reflect"
	"strconv"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/value"
)

var recordQueries = []QueryParameter{
	{Name: "from", Description: "RFC 3339, Unix milliseconds, or a time ago such as -8h"},
	{Name: "to", Description: "The end, which is not included"},
	{Name: "service", Description: "Only this service"},
	{Name: "instance", Description: "Only this instance"},
	{Name: "key", Description: "Only this key"},
	{Name: "format", Description: "json or csv"},
	{Name: "tz", Description: "The time zone, such as Europe/Berlin"},
	{Name: "decimal", Description: "The decimal mark of a CSV: point or comma"},
}

// The alarms' record. Over HTTP, use the AlarmJournal and AlarmReport of package client. The host itself
// answers both with the newest events that it keeps, and the HTTP API does the rest.
var (
	GetAlarmJournal = declare(Operation{
		Name: "getAlarmJournal", Method: http.MethodGet, Path: "/alarms/journal", Role: access.Read,
		Summary: "Get what the alarms did and who answered, as JSON Lines or CSV",
		Answer:  reflect.TypeFor[json.RawMessage](),
		Queries: new(append([]QueryParameter{
			{Name: "event", Description: "Only these events, such as raised,cleared"},
			{Name: "where", Description: "A condition over the event"},
			{Name: "limit", Description: "Only so many of the newest"},
		}, recordQueries...)),
	})
	GetAlarmReport = declare(Operation{
		Name: "getAlarmReport", Method: http.MethodGet, Path: "/alarms/report", Role: access.Read,
		Summary: "Sum up each alarm and key over a span, as JSON or CSV",
		Answer:  reflect.TypeFor[json.RawMessage](),
		Queries: new(append([]QueryParameter{{Name: "month", Description: "Such as 2027-01, this or last, in place of from and to"}}, recordQueries...)),
	})
)

// ListAlarmKeys shows all that is being watched, also what is clear.
var ListAlarmKeys = declare(Operation{
	Name: "listAlarmKeys", Method: http.MethodGet, Path: "/alarms/keys", Role: access.Read,
	Summary: "List the keys that the built-in alarms watch, the raised ones first",
	Answer:  reflect.TypeFor[AlarmKeys](),
	Queries: &[]QueryParameter{
		{Name: "service", Description: "Only those of this service"},
		{Name: "instance", Description: "Only those of this instance"},
		{Name: "search", Description: "Only keys that hold this text, in any case"},
		{Name: "limit", Description: "At most so many: 1,000 by default, and up to 10,000"},
	},
})

// AlarmKeyQuery selects keys. A field that is left out selects all.
type AlarmKeyQuery struct {
	Service, Instance, Search string
	// Limit is 1,000 if nil.
	Limit *int
}

// AlarmKeys are keys of the alarms that run. Total counts all that were selected.
type AlarmKeys struct {
	Keys  []AlarmKey `json:"keys"`
	Total int        `json:"total"`
}

// AlarmKey is how one key of an alarm stands.
type AlarmKey struct {
	Service  string       `json:"service"`
	Instance string       `json:"instance"`
	Key      *value.Value `json:"key,omitempty"`
	// State is true while it is raised.
	State bool            `json:"state"`
	Since string          `json:"since"`
	Value json.RawMessage `json:"value,omitempty"`
	// Unjudged says that its last signal could not be judged.
	Unjudged     bool `json:"unjudged,omitempty"`
	Acknowledged bool `json:"acknowledged,omitempty"`
	Shelved      bool `json:"shelved,omitempty"`
}

// AlarmKeys lists the keys that are being watched.
func (c Client) AlarmKeys(ctx context.Context, q AlarmKeyQuery) (AlarmKeys, error) {
	query := url.Values{"service": {q.Service}, "instance": {q.Instance}, "search": {q.Search}}
	if q.Limit != nil {
		query.Set("limit", strconv.Itoa(*q.Limit))
	}
	return send[AlarmKeys](ctx, c, Request{Operation: ListAlarmKeys, Query: query})
}
