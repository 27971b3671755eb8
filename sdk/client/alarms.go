package client

import (
	"context"
	"errors"
	"iter"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

// FollowAlarms yields a page of the alarm list now, at each change, and at least every 25 s. It tries
// again after a passing failure, and ends with an error when it is refused, or ctx or the client ends.
func (c *Client) FollowAlarms(ctx context.Context, query manage.AlarmQuery) iter.Seq2[manage.Alarms, error] {
	return func(yield func(manage.Alarms, error) bool) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(c.life, func() { cancel(ErrClosed) })()
		var retries retrier
		for {
			page, err := c.Manage().Alarms(ctx, query)
			query.After = page.Version
			if err == nil {
				retries.reset()
				if !yield(page, nil) {
					return
				}
				continue
			}
			if !isFinal(err) && !errors.Is(err, fault.BadRequest) {
				err = retries.wait(ctx, err, c.onRetry)
			}
			if err != nil {
				yield(manage.Alarms{}, err)
				return
			}
		}
	}
}
