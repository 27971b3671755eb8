package control

import (
	"context"

	"github.com/sighost/sighost/sdk/manage"
)

func init() { handle(manage.ApplyService, (*call).applyService) }

func (c *call) applyService(ctx context.Context) (any, error) {
	dryRun := c.Flag(manage.DryRun)
	changes, err := c.engine.ApplyService(ctx, c.Arguments[0], dryRun)
	return manage.Applied{DryRun: dryRun, Changes: orEmpty(changes)}, err
}
