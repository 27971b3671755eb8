package console_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestBehindALoadBalancer(t *testing.T) {
	t.Parallel()
	nats, balancer, a, b := rig.FreeAddress(t), rig.FreeAddress(t), rig.FreeAddress(t), rig.FreeAddress(t)
	example, err := os.ReadFile(rig.Path("examples", "standby", "haproxy.cfg"))
	if err != nil {
		t.Fatal(err)
	}
	dir := moduletest.WriteProject(t, "", map[string]string{
		"haproxy.cfg": strings.NewReplacer("127.0.0.1:8080", balancer, "127.0.0.1:8081", a, "127.0.0.1:8082", b).Replace(string(example)),
		"nats.conf":   "listen: " + nats,
	})
	for _, command := range []*exec.Cmd{
		exec.Command(rig.Tool(t, "nats-server"), "-c", filepath.Join(dir, "nats.conf"), "-js", "-sd", t.TempDir()),
		exec.Command(rig.Tool(t, "haproxy"), "-f", filepath.Join(dir, "haproxy.cfg")),
	} {
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			_ = command.Process.Kill()
			_ = command.Wait() // It was killed.
		})
	}
	rig.NodeTests(t, "standby.test.js", chromium(t), "NATS="+nats, "BALANCER="+balancer, "HOSTS="+a+","+b)
}
