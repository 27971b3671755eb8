package cluster_test

import (
	"os/exec"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

func showsATakeover(t *testing.T) {
	server := natsServer(t)
	example := moduletest.Build(t, rig.Path("examples", "standby"))
	output, err := exec.Command(example, "-once", "-sighost", rig.Binary("sighost"), "-nats-server", server).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	rig.WantText(t, string(output), "a is active", "Its total is 60.", "b has taken over", "Sent 60 to b. Its total is 120.", "a is standby")
}
