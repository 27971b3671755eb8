package control

import (
	"context"

	"github.com/sighost/sighost/sdk/manage"
)

func init() {
	handle(manage.StartReplay, (*call).startReplay)
	handle(manage.GetReplay, (*call).getReplay)
	handle(manage.DeleteReplay, (*call).deleteReplay)
}

func (c *call) startReplay(ctx context.Context) (any, error) {
	var request manage.ReplayRequest
	if err := decodeBody(c.Body, &request, `{"from": "-7d", "params": ["limit=-18"]}`); err != nil {
		return nil, err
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
