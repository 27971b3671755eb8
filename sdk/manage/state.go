package manage

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"reflect"

	"github.com/sighost/sighost/sdk/access"
)

// What instances remember.
var (
	GetInstanceState = declare(Operation{
		Name: "getInstanceState", Method: http.MethodGet, Path: "/services/{service}/instances/{instance}/state", Role: access.Admin,
		Summary: "Get what an instance remembers",
		Query:   Key, Answer: reflect.TypeFor[InstanceState](),
	})
	PutInstanceState = declare(Operation{
		Name: "putInstanceState", Method: http.MethodPut, Path: "/services/{service}/instances/{instance}/state", Role: access.Admin,
		Summary: "Replace what an instance remembers, or what it does of one key",
		Query:   Key, Body: reflect.TypeFor[StateValue](), Answer: reflect.TypeFor[StateEdited](),
	})
	ResetInstance = declare(Operation{
		Name: "resetInstance", Method: http.MethodDelete, Path: "/services/{service}/instances/{instance}/state", Role: access.Admin,
		Summary: "Drop what an instance remembers, or one key of it",
		Query:   Key, Answer: reflect.TypeFor[StateEdited](),
	})
	ResetService = declare(Operation{
		Name: "resetService", Method: http.MethodDelete, Path: "/services/{service}/state", Role: access.Admin,
		Summary: "Drop what a service remembers, or one key of it in every instance",
		Query:   Key, Answer: reflect.TypeFor[StateEdited](),
	})
)

// StateValue is a state, in the form in which [InstanceState] shows it.
type StateValue json.RawMessage

// StateEdited answers a change of state, once that is committed.
type StateEdited struct {
	Service string `json:"service"`
	// Instances are those whose state has changed.
	Instances []string `json:"instances"`
}

// InstanceState is what an instance remembers, in a form that is its capsule's own.
type InstanceState struct {
	Service  string `json:"service"`
	Instance string `json:"instance"`
	// State is that of a capsule without keys. It is missing if there is none.
	State json.RawMessage `json:"state,omitempty"`
	// Keys holds the state of each key, and KeyCount counts them all.
	Keys     map[string]json.RawMessage `json:"keys,omitempty"`
	KeyCount int                        `json:"key_count,omitempty"`
	// Parts are the other pieces of a large state.
	Parts map[string]json.RawMessage `json:"parts,omitempty"`
	// Truncated says that some keys or parts are left out, since the answer would be too large.
	Truncated bool `json:"truncated,omitempty"`
}

// StateFolder says whether the state of services reaches the disk.
type StateFolder struct {
	Kept bool `json:"kept"`
	// Problem is why not, or why the state that the host began with was stale. Only an admin gets it, and Dir.
	Problem string `json:"problem,omitempty"`
	Dir     string `json:"dir,omitempty"`
}

// InstanceState returns what an instance of a running service remembers: for one key, unless that is empty.
func (c Client) InstanceState(ctx context.Context, service, instance, key string) (InstanceState, error) {
	request := Request{Operation: GetInstanceState, Arguments: []string{service, instance}}
	if key != "" {
		request.Query = url.Values{Key.Name: {key}}
	}
	return send[InstanceState](ctx, c, request)
}

// SetState replaces the state of an instance of a running service: that of one key, unless key is nil.
func (c Client) SetState(ctx context.Context, service, instance string, key *string, state []byte) (StateEdited, error) {
	return send[StateEdited](ctx, c, Request{Operation: PutInstanceState, Arguments: []string{service, instance}, Query: keyQuery(key), Body: state})
}

// ResetState drops the state of an instance, or of each if instance is empty: all of it, or that of one key.
func (c Client) ResetState(ctx context.Context, service, instance string, key *string) (StateEdited, error) {
	request := Request{Operation: ResetInstance, Arguments: []string{service, instance}, Query: keyQuery(key)}
	if instance == "" {
		request.Operation, request.Arguments = ResetService, []string{service}
	}
	return send[StateEdited](ctx, c, request)
}

func keyQuery(key *string) url.Values {
	if key == nil {
		return nil
	}
	return url.Values{Key.Name: {*key}}
}
