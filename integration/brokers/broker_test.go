package brokers_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// broker is a real mosquitto or nats-server on a loopback port of its own. It is not running at first.
type broker struct {
	t            *testing.T
	module       string
	url, address string
	command      []string
	process      *exec.Cmd
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	return filepath.Join(moduletest.WriteProject(t, "", map[string]string{name: text}), name)
}

// newBroker prepares the broker of a module, with more lines for its configuration file.
func newBroker(t *testing.T, module string, lines ...string) *broker {
	t.Helper()
	b := &broker{t: t, module: module, address: rig.FreeAddress(t)}
	b.url = module + "://" + b.address
	program, head := "nats-server", "listen: "+b.address
	if module == "mqtt" {
		account, err := user.Current()
		if err != nil {
			t.Fatal(err)
		}
		program = "mosquitto"
		head = fmt.Sprintf("user %s\nlistener %s 127.0.0.1\nallow_anonymous true\nmax_queued_messages 100000", account.Username, b.port())
	}
	b.command = []string{rig.Tool(t, program), "-c", writeFile(t, "broker.conf", head+"\n"+strings.Join(lines, "\n")+"\n")}
	t.Cleanup(b.kill)
	return b
}

func (b *broker) port() string { return b.address[strings.LastIndex(b.address, ":")+1:] }

func (b *broker) start() *broker {
	b.t.Helper()
	b.process = exec.Command(b.command[0], b.command[1:]...)
	b.process.Stderr = b.t.Output()
	if err := b.process.Start(); err != nil {
		b.t.Fatal(err)
	}
	moduletest.Eventually(b.t, "the broker to listen", func() bool {
		conn, err := net.Dial("tcp", b.address)
		return err == nil && conn.Close() == nil
	})
	return b
}

func (b *broker) signal(signal os.Signal) {
	b.t.Helper()
	must(0, b.process.Process.Signal(signal))(b.t)
	if signal == syscall.SIGSTOP { // Its threads run on, and may answer, until one of them has taken the signal.
		must(syscall.Wait4(b.process.Process.Pid, nil, syscall.WUNTRACED, nil))(b.t)
	}
}

func (b *broker) kill() {
	if b.process != nil {
		_ = b.process.Process.Kill()
		_ = b.process.Wait()
		b.process = nil
	}
}

// mosquitto runs mosquitto_pub or mosquitto_sub against the broker, and returns what it printed.
func (b *broker) mosquitto(tool, input string, args ...string) string {
	b.t.Helper()
	command := exec.CommandContext(b.t.Context(), rig.Tool(b.t, "mosquitto_"+tool), append([]string{"-h", "127.0.0.1", "-p", b.port()}, args...)...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		b.t.Fatalf("%v: %v: %s", command, err, output)
	}
	return strings.TrimSpace(string(output))
}

// publish sends one MQTT message.
func (b *broker) publish(topic, payload string, args ...string) {
	b.t.Helper()
	b.mosquitto("pub", payload, append([]string{"-t", topic, "-q", "1", "-s"}, args...)...)
}

// publishLines sends an MQTT message for each, at QoS 1 unless args say otherwise.
func (b *broker) publishLines(topic string, lines []string, args ...string) {
	b.t.Helper()
	b.mosquitto("pub", strings.Join(lines, "\n")+"\n", append([]string{"-t", topic, "-q", "1", "-l"}, args...)...)
}

// wantRetained waits until an MQTT topic holds a payload with all of those texts.
func (b *broker) wantRetained(topic string, texts ...string) {
	b.t.Helper()
	moduletest.Eventually(b.t, fmt.Sprint(topic, " to hold ", texts), func() bool {
		payload := b.mosquitto("sub", "", "-t", topic, "-C", "1", "-W", "30")
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(payload, text) })
	})
}

// onBoth runs a test of what the two modules share.
func onBoth(t *testing.T, test func(t *testing.T, module, topicWord string)) {
	t.Parallel()
	for module, topicWord := range map[string]string{"mqtt": "topic", "nats": "subject"} {
		t.Run(module, func(t *testing.T) {
			t.Parallel()
			test(t, module, topicWord)
		})
	}
}
