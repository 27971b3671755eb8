package manage

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"reflect"
	"strconv"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// The alarm list.
var (
	ListAlarms = declare(Operation{
		Name: "listAlarms", Method: http.MethodGet, Path: "/alarms", Role: access.Read,
		Summary: "List the alarms, worst first",
		Answer:  reflect.TypeFor[Alarms](),
		Queries: &[]QueryParameter{
			{Name: "service", Description: "Only those of this service"},
			{Name: "instance", Description: "Only those of this instance"},
			{Name: "key", Description: "Only those of this key"},
			{Name: "severity", Description: "Only info, warning or critical"},
			{Name: "state", Description: "Only raised, acknowledged or cleared"},
			{Name: "id", Description: "Only this occurrence"},
			{Name: "limit", Description: "At most so many: 1,000 by default, and up to 10,000"},
			{Name: "offset", Description: "Leave out so many"},
			{Name: "after", Description: "Wait up to 25 s for a version other than this one"},
		},
	})
	AcknowledgeAlarms = declare(Operation{
		Name: "acknowledgeAlarms", Method: http.MethodPost, Path: "/alarms/acknowledge", Role: access.Operator,
		Summary: "Acknowledge alarms, by their ids or by a filter",
		Body:    reflect.TypeFor[Acknowledge](), Answer: reflect.TypeFor[Acknowledged](),
	})
	CreateShelf = declare(Operation{
		Name: "createShelf", Method: http.MethodPost, Path: "/alarms/shelves", Role: access.Operator,
		Summary: "Mute a service, an instance or a key for a time",
		Body:    reflect.TypeFor[Shelve](), Answer: reflect.TypeFor[Shelf](), Status: http.StatusCreated,
	})
	DeleteShelf = declare(Operation{
		Name: "deleteShelf", Method: http.MethodDelete, Path: "/alarms/shelves/{shelf}", Role: access.Operator,
		Summary: "End a shelf now",
		Answer:  reflect.TypeFor[Shelf](),
	})
)

// The limits of what people write.
const (
	MaxNoteBytes = 1000
	MaxShelves   = 10_000
	MaxShelfDays = 366
)

// Severity is how bad an alarm is.
type Severity string

// The severities.
const (
	Info     Severity = "info"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// AlarmState is how far an occurrence has got.
type AlarmState string

// The states.
const (
	// AlarmRaised is an alarm that nobody has seen.
	AlarmRaised AlarmState = "raised"
	// AlarmAcknowledged is still raised, and somebody has it.
	AlarmAcknowledged AlarmState = "acknowledged"
	// AlarmCleared is over, but nobody has seen it.
	AlarmCleared AlarmState = "cleared"
)

// Alarms is a page of the list, as far as the caller may see it.
type Alarms struct {
	Alarms []Alarm `json:"alarms"`
	// Total counts all that fit the filter.
	Total int `json:"total"`
	// Newest is the highest id on the list. It and all that follows take no notice of the filter.
	Newest int64 `json:"newest"`
	// Version is another whenever an entry or a shelf has changed. A new value alone is no change.
	Version  int64           `json:"version"`
	Shelves  []Shelf         `json:"shelves"`
	Problems []HealthProblem `json:"problems"`
	// Notes are those of [Health].
	Notes    []string     `json:"notes,omitempty"`
	Counts   []AlarmCount `json:"counts"`
	Watching Watching     `json:"watching"`
	Caller   Caller       `json:"caller"`
}

// Alarm is a key's newest occurrence.
type Alarm struct {
	ID       int64        `json:"id"`
	Service  string       `json:"service"`
	Instance string       `json:"instance"`
	Key      *value.Value `json:"key,omitempty"`
	Severity Severity     `json:"severity"`
	Message  string       `json:"message"`
	State    AlarmState   `json:"state"`
	// Since is when its condition began to hold, and Until when that ended, in RFC 3339.
	Since string `json:"since"`
	Until string `json:"until,omitempty"`
	// Value is the key's latest signal. A watchdog has none, and one of over 4 KiB is left out.
	Value        json.RawMessage  `json:"value,omitempty"`
	Acknowledged *Acknowledgement `json:"acknowledged,omitempty"`
	Shelved      bool             `json:"shelved,omitempty"`
	// Stale says that its service does not run.
	Stale bool `json:"stale,omitempty"`
	// Uncertain says that it rests on readings that came late, or whose time is unknown.
	Uncertain bool `json:"uncertain,omitempty"`
	// Forgotten says that the key is no longer watched. It has not been seen to recover.
	Forgotten bool `json:"forgotten,omitempty"`
}

// Acknowledgement says who has answered for an alarm, and when, in Unix milliseconds.
type Acknowledgement struct {
	By   string `json:"by"`
	T    int64  `json:"t"`
	Note string `json:"note,omitempty"`
}

// AlarmCount counts the entries of one instance that are in one state.
type AlarmCount struct {
	Service  string     `json:"service"`
	Instance string     `json:"instance"`
	Severity Severity   `json:"severity"`
	State    AlarmState `json:"state"`
	Shelved  bool       `json:"shelved,omitempty"`
	Count    int        `json:"count"`
	// Fields are those of the instance's [AlarmInput].
	Fields []string `json:"fields,omitempty"`
}

// Watching counts the listed alarms that run, and the sum of their keys.
type Watching struct {
	Alarms int `json:"alarms"`
	Keys   int `json:"keys"`
}

// Caller is who has asked.
type Caller struct {
	Role access.Role `json:"role"`
	Name string      `json:"name,omitempty"`
}

// AlarmFilter selects entries. A field that is left out selects all.
type AlarmFilter struct {
	Service  string       `json:"service,omitempty"`
	Instance string       `json:"instance,omitempty"`
	Key      *value.Value `json:"key,omitempty"`
	Severity Severity     `json:"severity,omitempty"`
	State    AlarmState   `json:"state,omitempty"`
}

// AlarmQuery asks for a page of the list.
type AlarmQuery struct {
	AlarmFilter
	// ID, unless 0, selects one occurrence.
	ID int64
	// Limit is 1,000 if nil.
	Limit  *int
	Offset int
	// After, unless 0, has the answer wait up to 25 s for another version, or other problems.
	After int64
}

// Acknowledge has IDs, or else Filter and Through.
type Acknowledge struct {
	IDs    []int64      `json:"ids,omitempty"`
	Filter *AlarmFilter `json:"filter,omitempty"`
	// Through is the highest id to cover: Newest of the list that the caller has read.
	Through *int64 `json:"through,omitempty"`
	Note    string `json:"note,omitempty"`
}

// Acknowledged lists ids.
type Acknowledged struct {
	Acknowledged []int64 `json:"acknowledged"`
	// Superseded are no longer on the list. If their key has risen again, that is not acknowledged.
	Superseded []int64 `json:"superseded"`
}

// Shelve asks for a shelf. With a key and no instance, it covers that key in all the service's alarms.
type Shelve struct {
	Service  string       `json:"service"`
	Instance string       `json:"instance,omitempty"`
	Key      *value.Value `json:"key,omitempty"`
	// From is RFC 3339 or Unix milliseconds. The default is now.
	From *value.Value `json:"from,omitempty"`
	// For is a duration such as 2h.
	For  string `json:"for"`
	Note string `json:"note,omitempty"`
}

// Shelf mutes what it covers from one time until another, in Unix milliseconds.
type Shelf struct {
	ID       int64        `json:"id"`
	Service  string       `json:"service"`
	Instance string       `json:"instance,omitempty"`
	Key      *value.Value `json:"key,omitempty"`
	From     int64        `json:"from"`
	Until    int64        `json:"until"`
	// Active says that it has begun.
	Active bool   `json:"active"`
	By     string `json:"by"`
	Note   string `json:"note,omitempty"`
}

// Alarms returns a page of the alarm list.
func (c Client) Alarms(ctx context.Context, q AlarmQuery) (Alarms, error) {
	query := url.Values{}
	for name, text := range map[string]string{"service": q.Service, "instance": q.Instance, "severity": string(q.Severity), "state": string(q.State)} {
		if text != "" {
			query.Set(name, text)
		}
	}
	for name, number := range map[string]int64{"id": q.ID, "offset": int64(q.Offset), "after": q.After} {
		if number != 0 {
			query.Set(name, strconv.FormatInt(number, 10))
		}
	}
	if q.Key != nil {
		key, _ := capsule.KeyText(*q.Key)
		query.Set("key", key)
	}
	if q.Limit != nil {
		query.Set("limit", strconv.Itoa(*q.Limit))
	}
	return send[Alarms](ctx, c, Request{Operation: ListAlarms, Query: query})
}

// Acknowledge answers for alarms, and returns once that is on disk.
func (c Client) Acknowledge(ctx context.Context, a Acknowledge) (Acknowledged, error) {
	return post[Acknowledged](ctx, c, AcknowledgeAlarms, a)
}

// Shelve mutes alarms for a time.
func (c Client) Shelve(ctx context.Context, s Shelve) (Shelf, error) {
	return post[Shelf](ctx, c, CreateShelf, s)
}

// Unshelve ends a shelf, or withdraws one that has not begun.
func (c Client) Unshelve(ctx context.Context, id int64) (Shelf, error) {
	return ask[Shelf](ctx, c, DeleteShelf, strconv.FormatInt(id, 10))
}

func post[Answer any](ctx context.Context, c Client, op Operation, body any) (Answer, error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return *new(Answer), err
	}
	return send[Answer](ctx, c, Request{Operation: op, Body: encoded})
}
