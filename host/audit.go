package host

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/manage"
)

// logChanges logs each management operation that has changed something, with who asked for it.
// Injected signals are data, and may come by the million, so they are logged only at debug.
func logChanges(next manage.Transport, log hclog.Logger) manage.Transport {
	changes := map[string]hclog.Level{}
	for _, op := range manage.Operations {
		if op.Method != http.MethodGet && !op.ChangesNothing {
			changes[op.Name] = hclog.Info
		}
	}
	changes[manage.Inject.Name] = hclog.Debug

	return func(ctx context.Context, request manage.Request) (manage.Reply, error) {
		reply, err := next(ctx, request)
		level, isChange := changes[request.Operation.Name]
		if err != nil || !isChange || request.Flag(manage.DryRun) || level < log.GetLevel() {
			return reply, err
		}
		fields := []any{"operation", request.Operation.Name}
		if len(request.Arguments) > 0 {
			fields = append(fields, "target", strings.Join(request.Arguments, "/"))
		}
		fields = append(fields, "by", cmp.Or(supervisor.CallingModule(ctx), "the host's program"))
		caller := access.CallerOf(ctx)
		if caller.Credential != "" {
			fields = append(fields, "token", caller.Credential)
		}
		if caller.Name != "" {
			fields = append(fields, "name", caller.Name)
		}
		log.Log(level, "changed", fields...)
		return reply, nil
	}
}
