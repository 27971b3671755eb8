package supervisor

import (
	"context"
	"sync"

	pb "github.com/sighost/sighost/proto"
)

// credentials tells the modules that hold clients' sockets which tokens are still valid.
type credentials struct {
	set   *Set
	mu    sync.Mutex
	valid *pb.Credentials // nil until the gateway has said
}

// publish kills a module that does not take the news, since it would go on serving a revoked token.
func (c *credentials) publish(valid *pb.Credentials) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.valid = valid
	var calls sync.WaitGroup
	for _, m := range c.set.list() {
		if _, p := m.view(); p != nil {
			calls.Go(func() {
				err := c.tell(context.Background(), p)
				if err != nil {
					p.Kill()
				}
			})
		}
	}
	calls.Wait()
}

// admit tells a process that has just started, and has it listed before any further news.
func (c *credentials) admit(ctx context.Context, p *process, list func()) error {
	if p.hasRoutes(true) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if err := c.tell(ctx, p); err != nil {
			return err
		}
	}
	list()
	return nil
}

func (c *credentials) tell(ctx context.Context, p *process) error {
	if c.valid == nil || !p.hasRoutes(true) {
		return nil
	}
	_, err := call(ctx, p, c.set.healthTimeout(), p.Client().KeepCredentials, c.valid)
	return err
}
