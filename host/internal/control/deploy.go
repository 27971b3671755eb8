package control

import (
	"context"

	"github.com/sighost/sighost/sdk/manage"
)

func init() {
	handle(manage.Apply, (*call).apply)
	handle(manage.ApplyService, (*call).applyService)
	handle(manage.StopModule, (*call).stopModule)
	handle(manage.StartModule, (*call).startModule)
}

func (c *call) apply(ctx context.Context) (any, error) {
	dryRun := c.Flag(manage.DryRun)
	changes, err := c.runtime.Apply(ctx, dryRun)
	return manage.Applied{DryRun: dryRun, Changes: orEmpty(changes)}, err
}

func (c *call) applyService(ctx context.Context) (any, error) {
	dryRun := c.Flag(manage.DryRun)
	changes, err := c.engine.ApplyService(ctx, c.Arguments[0], dryRun)
	return manage.Applied{DryRun: dryRun, Changes: orEmpty(changes)}, err
}

func (c *call) stopModule(ctx context.Context) (any, error) {
	return c.runtime.StopModule(ctx, c.Arguments[0])
}

func (c *call) startModule(ctx context.Context) (any, error) {
	return c.runtime.StartModule(ctx, c.Arguments[0])
}
