package manage

import (
	"context"
	"net/http"
	"reflect"

	"github.com/sighost/sighost/sdk/access"
)

// GetHealth says whether the host is doing its job. Over HTTP, the status is 503 if not.
var GetHealth = declare(Operation{
	Name: "getHealth", Method: http.MethodGet, Path: "/readyz", Role: access.Public,
	Summary: "Say whether the host is doing its job, and if not, why",
	Query:   Only, Answer: reflect.TypeFor[Health](),
})

// Only is for load balancers.
var Only = QueryParameter{Name: "only", Description: "With active: be ready on the active host of a cluster alone, whatever its problems"}

// Health says whether the host is doing its job. Only a caller who may read gets more than Ready.
type Health struct {
	Ready bool `json:"ready"`
	// Problems are those that the caller may see, so there may be none although the host is not ready.
	Problems []HealthProblem `json:"problems,omitzero"`
	// Notes are what has gone wrong and is over, such as a loss of state before the start.
	Notes []string `json:"notes,omitempty"`
}

// HealthProblem is one way in which the host is not doing its job.
type HealthProblem struct {
	Service  string `json:"service,omitempty"`
	Instance string `json:"instance,omitempty"`
	Module   string `json:"module,omitempty"`
	Reason   string `json:"reason"`
}

// Health says whether the host is doing its job.
func (c Client) Health(ctx context.Context) (Health, error) { return ask[Health](ctx, c, GetHealth) }
