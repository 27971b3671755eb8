package clients_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestThePackagesExamples(t *testing.T) {
	t.Parallel()
	host := moduletest.Start(t, moduletest.Options{Project: rig.Path("examples", "counter"), Modules: []string{"long_poll"}})
	command := exec.CommandContext(t.Context(), "go", "test", rig.RaceFlag(), "-count=1", "-timeout=1m", "-v", "-run=^Example", rig.Path("sdk", "client"))
	command.Env = append(os.Environ(), "SIGHOST_EXAMPLE_ADDR="+host.URL)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	rig.WantText(t, string(output), "--- PASS: Example ", "--- PASS: ExampleClient_Draw", "--- PASS: ExampleClient_Manage")
}
