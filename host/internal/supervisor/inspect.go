package supervisor

import (
	"context"

	"github.com/hashicorp/go-hclog"

	pb "github.com/sighost/sighost/proto"
)

// inspectionMemory is far more than a module needs to describe itself.
const inspectionMemory = 1 << 30

// Inspect has a binary that is not trusted describe itself: in a sandbox, and without a network port.
// gaps says what this system could not enforce.
func Inspect(ctx context.Context, path string) (d *pb.Description, gaps string, err error) {
	u, err := openBinary(Spec{Path: path, Sandbox: true, MaxMemory: inspectionMemory}, new(Options))
	if err != nil {
		return nil, "", err
	}
	defer u.binary.Close()
	u.policy.NoTCP = true
	p, err := New(hclog.NewNullLogger()).launch(ctx, u, "")
	if err != nil {
		return nil, "", err
	}
	defer p.close()
	return p.Description, u.policy.Gaps(), nil
}
