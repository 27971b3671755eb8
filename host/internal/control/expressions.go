package control

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

func init() { handle(manage.TryExpression, (*call).tryExpression) }

func (c *call) tryExpression(ctx context.Context) (any, error) {
	trial, err := parseTrial(c.Body)
	if err != nil {
		return nil, err
	}
	env := expr.Env{Index: trial.Index}
	env.State, err = parseVariable("state", trial.State)
	if err != nil {
		return nil, err
	}
	env.Item, err = parseVariable("item", trial.Item)
	if err != nil {
		return nil, err
	}
	input, whyNone, err := c.trialInput(ctx, trial)
	if err != nil {
		return nil, err
	}
	var result manage.TrialResult
	if whyNone == "" {
		env.Input, result.Input = input, input.AppendJSON(nil)
	}

	params, err := parseVariable("params", trial.Params)
	if err != nil {
		return nil, err
	}
	compiled, err := c.compileTrial(trial, params)
	if err != nil {
		result.Problem = err.Error()
		return result, nil
	}
	switch {
	case whyNone != "" && compiled.Reads("input"):
		result.Reason = whyNone
	case trial.State == nil && compiled.Reads("state"):
		result.Reason = "there is no state; give one"
	case trial.Item == nil && compiled.Reads("item"):
		result.Reason = "there is no item; give one"
	default:
		result.Value, result.Reason = evaluate(compiled, &env)
	}
	return result, nil
}

func evaluate(e *expr.Expr, env *expr.Env) (result json.RawMessage, reason string) {
	v, err := e.Value(env)
	if err != nil {
		return nil, err.Error()
	}
	return v.AppendJSON(nil), ""
}

func parseTrial(body []byte) (trial manage.Trial, err error) {
	err = decodeBody(body, &trial, `{"expression": "input + 1", "input": 2}`)
	switch {
	case err != nil:
		return trial, err
	case (trial.Service == "") != (trial.Instance == ""):
		return trial, fault.New(fault.BadRequest, "give both service and instance, or neither")
	default:
		return trial, nil
	}
}

// parseVariable returns the zero value for one that is not given.
func parseVariable(name string, text json.RawMessage) (value.Value, error) {
	if text == nil {
		return value.Value{}, nil
	}
	v, err := value.ParseSignal(text)
	if err != nil {
		return v, fault.New(fault.BadRequest, "%s: %v", name, err)
	}
	return v, nil
}

// trialInput returns the signal to try the expression on, or else why there is none. An editor asks
// also about an instance that is not saved or not running yet, so those are no errors.
func (c *call) trialInput(ctx context.Context, trial manage.Trial) (input value.Value, whyNone string, err error) {
	if trial.Input != nil {
		input, err = parseVariable("input", trial.Input)
		return input, "", err
	}
	if trial.Service == "" {
		return input, "there is no input; give one, or a service and an instance", nil
	}
	input, found, err := c.engine.LatestInput(ctx, terminal.Ref{Service: trial.Service, Instance: trial.Instance})
	switch {
	case errors.Is(err, fault.NotFound), errors.Is(err, fault.NotRunning):
		return input, "there is no input: " + err.Error(), nil
	case err == nil && !found:
		return input, "there is no input: " + trial.Service + "/" + trial.Instance + " has had no signal yet", nil
	default:
		return input, "", err
	}
}

// compileTrial takes the steps that the expression would go through in a service's file.
func (c *call) compileTrial(trial manage.Trial, params value.Value) (*expr.Expr, error) {
	scope := c.engine.Project().Expressions(trial.Service, params)
	defer runtime.KeepAlive(scope) // It holds what the bound text refers to.
	settled, err := scope.SettleTemplate(trial.Expression, nil)
	if err != nil {
		return nil, err
	}
	text, isText := settled.AsString()
	if !isText {
		text = expr.Literal(settled)
	}
	bound, err := scope.Bind(text)
	if err != nil {
		return nil, err
	}
	return expr.Compile(bound, expr.Options{Variables: trial.Variables, Result: expr.Result(trial.Result), MaxLength: expr.MaxProjectLength})
}
