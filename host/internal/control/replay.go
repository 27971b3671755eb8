package control

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

func init() {
	handle(manage.StartReplay, (*call).startReplay)
	handle(manage.GetReplay, (*call).getReplay)
	handle(manage.DeleteReplay, (*call).deleteReplay)
}

func (c *call) startReplay(ctx context.Context) (any, error) {
	var request manage.ReplayRequest
	decoder := json.NewDecoder(bytes.NewReader(c.Body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&request)
	if err != nil {
		return nil, fault.New(fault.BadRequest, `the body is not such as {"from": "-7d", "params": ["limit=-18"]}: %.200v`, err)
	}
	name := c.Arguments[0]
	plan, err := c.engine.Project().Variant(name, request.Document, request.Params)
	if err != nil {
		return nil, err
	}
	stored, _ := c.engine.Project().Plan(name) // A draft may be of a service that has been deleted.
	return c.runtime.Replays().Start(ctx, plan, stored, request)
}

func (c *call) getReplay(ctx context.Context) (any, error) {
	return c.runtime.Replays().Get(ctx, c.Arguments[0])
}

func (c *call) deleteReplay(context.Context) (any, error) {
	return manage.Deleted{Name: c.Arguments[0], Deleted: true}, c.runtime.Replays().Delete(c.Arguments[0])
}
