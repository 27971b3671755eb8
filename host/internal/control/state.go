package control

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// An answer shows at most this much of a state.
const (
	maxShownParts = 1000
	maxShownBytes = 3 << 20
)

func init() {
	handle(manage.GetInstanceState, (*call).getInstanceState)
	handle(manage.PutInstanceState, (*call).editState)
	handle(manage.ResetInstance, (*call).editState)
	handle(manage.ResetService, (*call).editState)
}

func (c *call) editState(ctx context.Context) (any, error) {
	var edit flow.Edit
	if c.Query.Has(manage.Key.Name) {
		edit.Key = new(c.Query.Get(manage.Key.Name))
	}
	if c.Operation.Body != nil {
		state, err := value.ParseJSON(c.Body)
		if err != nil {
			return nil, fault.New(fault.BadRequest, "the state: %v", err)
		}
		edit.State = &state
	}
	service, instance := c.Arguments[0], ""
	if len(c.Arguments) > 1 {
		instance = c.Arguments[1]
	}
	edited, err := c.engine.EditState(ctx, service, instance, edit)
	if err == nil && len(edited) == 0 && edit.Key != nil {
		err = fault.New(fault.NotFound, "%s has no state for the key %.64q", strings.Join(c.Arguments, "/"), *edit.Key)
	}
	return manage.StateEdited{Service: service, Instances: orEmpty(edited)}, err
}

func (c *call) getInstanceState(ctx context.Context) (any, error) {
	answer := manage.InstanceState{Service: c.Arguments[0], Instance: c.Arguments[1]}
	parts, err := c.engine.InstanceState(ctx, answer.Service, answer.Instance)
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		if strings.HasPrefix(part.Name, capsule.KeyPrefix) {
			answer.KeyCount++
		}
	}
	if c.Query.Has(manage.Key.Name) {
		key := c.Query.Get(manage.Key.Name)
		parts = slices.DeleteFunc(parts, func(part capsule.Part) bool { return part.Name != capsule.KeyPrefix+key })
		if len(parts) == 0 {
			return nil, fault.New(fault.NotFound, "%s/%s has no state for the key %.64q; it has %d keys", answer.Service, answer.Instance, key, answer.KeyCount)
		}
	}
	showParts(&answer, parts)
	return answer, nil
}

func showParts(answer *manage.InstanceState, parts []capsule.Part) {
	slices.SortFunc(parts, func(a, b capsule.Part) int { return strings.Compare(a.Name, b.Name) })
	answer.Keys, answer.Parts = map[string]json.RawMessage{}, map[string]json.RawMessage{}
	size := 0
	for i, part := range parts {
		key, isKey := strings.CutPrefix(part.Name, capsule.KeyPrefix)
		shown := part.Value
		if state, wrapped := shown.Field("state"); isKey && wrapped { // As capsule.Keyed saves it.
			shown = state
		}
		text := shown.AppendJSON(nil)
		size += len(part.Name) + len(text)
		switch {
		case i == maxShownParts || size > maxShownBytes:
			answer.Truncated = true
			return
		case isKey:
			answer.Keys[key] = text
		case part.Name == "":
			answer.State = text
		default:
			answer.Parts[part.Name] = text
		}
	}
}

func (c *call) stateFolder() manage.StateFolder {
	folder := c.engine.StateFolder()
	if c.caller.Require(access.Admin) != nil {
		return manage.StateFolder{Kept: folder.Kept}
	}
	return folder
}
