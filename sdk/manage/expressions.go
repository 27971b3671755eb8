package manage

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/sighost/sighost/sdk/access"
)

// TryExpression evaluates an expression once, and changes nothing.
var TryExpression = declare(Operation{
	Name: "tryExpression", Method: http.MethodPost, Path: "/expressions/try", Role: access.Admin,
	Summary: "Evaluate an expression on a given signal, or on the last one that an instance got",
	Body:    reflect.TypeFor[Trial](), Answer: reflect.TypeFor[TrialResult](), ChangesNothing: true,
})

// Trial is an expression and what to evaluate it on. It may read tables and params: Service's, or else the project's.
type Trial struct {
	Expression string `json:"expression"`
	// Result is the type that it must give: "bool", "number", "key", "list", or "" for any.
	Result string `json:"result,omitempty"`
	// Variables are the names that it may read, as in its property's declaration. None means input alone.
	Variables []string `json:"variables,omitempty"`
	// Input is the signal. Without it, the last signal that Instance of Service got is used.
	Input    json.RawMessage `json:"input,omitempty"`
	Service  string          `json:"service,omitempty"`
	Instance string          `json:"instance,omitempty"`
	// Params is a map of further parameters, which win over those. They are a draft's.
	Params json.RawMessage `json:"params,omitempty"`
	// State, Item and Index are the values of those variables.
	State json.RawMessage `json:"state,omitempty"`
	Item  json.RawMessage `json:"item,omitempty"`
	Index int             `json:"index,omitempty"`
}

// TrialResult has one of Value, Reason and Problem.
type TrialResult struct {
	Value json.RawMessage `json:"value,omitempty"`
	// Reason says why the expression has no value for this input.
	Reason string `json:"reason,omitempty"`
	// Problem says why the expression would be refused, whatever the input.
	Problem string `json:"problem,omitempty"`
	// Input is the signal that was used, if there was one.
	Input json.RawMessage `json:"input,omitempty"`
}

// TryExpression evaluates an expression. A mistake in it is no error: see [TrialResult].
func (c Client) TryExpression(ctx context.Context, trial Trial) (TrialResult, error) {
	body, err := json.Marshal(trial)
	if err != nil {
		return TrialResult{}, err
	}
	return send[TrialResult](ctx, c, Request{Operation: TryExpression, Body: body})
}
