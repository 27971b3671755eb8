package manage

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"reflect"

	"github.com/sighost/sighost/sdk/access"
)

// GetInstanceState shows what an instance remembers.
var GetInstanceState = declare(Operation{
	Name: "getInstanceState", Method: http.MethodGet, Path: "/services/{service}/instances/{instance}/state", Role: access.Admin,
	Summary: "Get what an instance remembers",
	Query:   Key, Answer: reflect.TypeFor[InstanceState](),
})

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
	// Problem is why not, or which damaged file was set aside. Only an admin gets it, and Dir.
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
