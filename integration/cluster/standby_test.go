package cluster_test

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

const counting = `capsules:
  in: {type: relay}
  total: {type: accumulate, from: in, initial: 0, update: state + input}
  high: {type: alarm, from: total, raise: input.value > 10}
`

func oneServer(t *testing.T, lines ...string) []*server {
	return []*server{loneServer(t, append(lines, fmt.Sprintf("jetstream {store_dir: %q}", t.TempDir()))...)}
}

func smallSite(t *testing.T, serverLines ...string) *site {
	return &site{t: t, servers: oneServer(t, serverLines...), files: map[string]string{"services/main.yaml": counting}}
}

// The tests mostly wait, so all run at once, however few processors there are.
func TestACluster(t *testing.T) {
	rig.Together(t, map[string]func(*testing.T){
		"loses nothing through a death and upgrades":       func(t *testing.T) { throughFaults(t, oneServer(t), "wipe", "stop", "stop") },
		"loses nothing through a freeze":                   func(t *testing.T) { throughFaults(t, oneServer(t), "freeze") },
		"loses nothing through a cut":                      func(t *testing.T) { throughFaults(t, oneServer(t), "cut") },
		"loses nothing with one of three servers":          func(t *testing.T) { throughFaults(t, threeServers(t), "lose the leading server") },
		"answers on a standby, and hands over at a stop":   answersOnAStandby,
		"runs what was last applied":                       runsWhatWasLastApplied,
		"takes in a site, and lets it go again":            takesInASite,
		"names what is wrong with NATS, and tries again":   namesWhatIsWrong,
		"stays a standby behind a later format":            staysBehindALaterFormat,
		"commits more than a message holds, and no secret": commitsLargeState,
		"has no active host without its log":               waitsForItsLog,
		"outlives the loss of its stream":                  outlivesItsStream,
		"publishes retained topics again":                  publishesRetainedTopicsAgain,
		"uses the module nats only while active":           usesNATSWhileActive,
		"runs programs and OPC UA only while active":       endsProgramsAndSessionsWithTheLease,
		"is shown by the example":                          showsATakeover,
	})
}

func answersOnAStandby(t *testing.T) {
	a, b := smallSite(t).pair()
	a.inject("11")
	var listed manage.Alarms
	moduletest.Eventually(t, "the standby to list the alarm", func() bool {
		listed, _ = b.Manage().Alarms(t.Context(), manage.AlarmQuery{})
		return len(listed.Alarms) == 1
	})
	acknowledge := fmt.Sprintf(`{"ids":[%d]}`, listed.Alarms[0].ID)
	rig.Do(t, "POST", b.URL+"/alarms/acknowledge", acknowledge).WantError(t, fault.Unavailable, "standby", "the active one is a")
	rig.Do(t, "POST", b.URL+"/services/main/start", "").WantError(t, fault.Unavailable, "the active one is a")
	rig.Do(t, "GET", b.URL+"/ui/", "").Want(t, 200)
	rig.Do(t, "GET", b.URL+"/readyz", "").Want(t, 200)
	rig.Do(t, "GET", b.URL+"/readyz?only=active", "").Want(t, 503)
	rig.Do(t, "GET", b.URL+"/readyz?only=standby", "").WantError(t, fault.BadRequest, "use active")

	rig.Do(t, "POST", a.URL+"/alarms/acknowledge", acknowledge).Want(t, 200)
	rig.Do(t, "POST", a.URL+"/services/main/stop", "").Want(t, 200)
	rig.Do(t, "GET", a.URL+"/readyz", "").Want(t, 503)
	rig.Do(t, "GET", a.URL+"/readyz?only=active", "").Want(t, 200)

	// Neither a new process for the module nor a restart of the runtime is a takeover.
	a.Kill("cluster")
	a.WaitForRecovery("cluster")
	for _, h := range []*host{a, b} {
		h.Signal(syscall.SIGHUP)
		h.WaitForLog("runtime restarted")
	}
	a.awaitActive().inject("1")
	b.awaitStandby("a")
	if service, err := b.Manage().Service(t.Context(), "main"); service.State != manage.Stopped {
		t.Errorf("on the standby the service is %q: %v", service.State, err)
	}

	logged := len(b.Log())
	a.Stop()
	b.awaitActive().wantTotal("12")
	if strings.Contains(b.Log()[logged:], "no host of the cluster is active") {
		t.Error("the standby has waited for the lease to run out")
	}
	listed, err := b.Manage().Alarms(t.Context(), manage.AlarmQuery{})
	if err != nil || len(listed.Alarms) != 1 || listed.Alarms[0].State != "acknowledged" {
		t.Errorf("the list is %+v: %v", listed.Alarms, err)
	}
}

func runsWhatWasLastApplied(t *testing.T) {
	s := smallSite(t)
	s.files["params.yaml"] = "factor: 1\n"
	s.files["services/old.yaml"] = "capsules:\n  in: {type: relay}\n"
	a, b := s.pair()
	scaled := strings.Replace(counting, "state + input", `"state + input * params.factor * tables.steps['one'].size"`, 1)
	must(t, os.Mkdir(filepath.Join(a.dir, "tables"), 0o700))
	for name, text := range map[string]string{"params.yaml": "factor: 10\n", "tables/steps.csv": "id,size\none,2\n", "services/main.yaml": scaled} {
		must(t, os.WriteFile(filepath.Join(a.dir, name), []byte(text), 0o600))
	}
	must(t, os.Remove(filepath.Join(a.dir, "services", "old.yaml")))
	rig.Do(t, "POST", a.URL+"/system/apply", "").Want(t, 200)
	a.inject("1")
	// This is saved, and not applied.
	rig.Do(t, "PATCH", a.URL+"/services/main", `{"capsules":{"total":{"update":"0"}}}`).Want(t, 200)

	a.Stop()
	b.awaitActive().inject("1")
	b.wantTotal("40")
	services, err := b.Manage().Services(t.Context())
	if err != nil || len(services) != 1 || !services[0].Dirty {
		t.Errorf("the services are %+v: %v", services, err)
	}
	for name, text := range s.files {
		if onDisk, err := os.ReadFile(filepath.Join(b.dir, name)); string(onDisk) != text {
			t.Errorf("%s has become %q: %v", name, onDisk, err)
		}
	}

	rig.Do(t, "POST", b.URL+"/system/apply", "").Want(t, 200)
	a.start().awaitStandby("b")
	b.Stop()
	a.awaitActive().inject("1")
	a.wantTotal("41")
}

// takesInASite follows the steps of docs/scaling.md, and has a reading wait at the broker at each.
func takesInASite(t *testing.T) {
	s, broker := smallSite(t), newBroker(t)
	s.files["services/main.yaml"] = strings.Replace(counting, "type: relay", "type: mqtt_in, topic: plant/count", 1)
	s.args = append(broker.args(), "--module", "history")
	total := 0
	expect := func(h *host) {
		t.Helper()
		moduletest.Eventually(t, fmt.Sprint("the total ", total), func() bool { return h.state("total") == fmt.Sprint(total) })
	}
	count := func() {
		total = total*2 + 1
		broker.publish("plant/count", fmt.Sprint(total/2+1))
	}

	a := s.newHost("a").startAlone().awaitReady()
	count()
	expect(a)
	a.Stop()
	b, history := s.newHost("b"), filepath.Join(".state", "modules", "history")
	must(t, os.CopyFS(filepath.Join(b.dir, history), os.DirFS(filepath.Join(a.dir, history))))
	count()
	expect(a.start().awaitActive())
	b.start().awaitStandby("a")
	a.Stop()
	count()
	expect(b.awaitActive())

	b.Stop()
	count()
	expect(b.startAlone())
	recorded := regexp.MustCompile(`"value":(\d+)`).FindAllString(rig.Do(t, "GET", b.URL+"/history/main/in?from=-1h", "").Body, -1)
	if got := strings.Join(recorded, " "); got != `"value":1 "value":2 "value":4 "value":8` {
		t.Errorf("the history has %s", got)
	}
	if system, err := b.Manage().System(t.Context()); system.Cluster != nil || system.State.Problem != "" {
		t.Errorf("alone it says %+v: %v", system, err)
	}
	rig.Do(t, "GET", b.URL+"/readyz?only=active", "").Want(t, 200)

	// The stream has not been deleted, so its older state wins, and the newer one is kept.
	b.Stop()
	b.start().awaitActive().WaitForLog("this host's is set aside")
	if aside, _ := filepath.Glob(filepath.Join(b.dir, ".state", "services.log.before-cluster-*")); len(aside) != 1 {
		t.Errorf("set aside are %v", aside)
	}
}

func namesWhatIsWrong(t *testing.T) {
	plain := loneServer(t)
	s := &site{t: t, servers: []*server{plain}, files: map[string]string{"services/main.yaml": counting}}
	wrong := s.newHost("wrong").start("--set", "cluster.password=guessed")
	wrong.awaitProblem("uthorization")
	wrong.Stop()
	if strings.Contains(wrong.Log(), "guessed") {
		t.Error("the password is in the log")
	}

	a := s.newHost("a").start()
	a.awaitProblem("JetStream is not enabled")
	plain.kill()
	a.awaitProblem("no connection to NATS")
	plain.command = append(plain.command, "-js", "-sd", t.TempDir())
	plain.start()
	a.awaitActive().inject("1")
}

func staysBehindALaterFormat(t *testing.T) {
	s := smallSite(t)
	a, b := s.pair()
	_, err := s.jetStream().Publish(t.Context(), subject, []byte("sighost\x02 and what a later release writes"))
	must(t, err)
	a.WaitForLog("starting over as a standby")
	for _, h := range []*host{a, b} {
		h.awaitProblem("newer release", "format 2", "stays a standby")
	}
	before := len(s.messages())
	b.Stop()
	b.start().awaitProblem("newer release")
	awaitTakeoverTime()
	if now := len(s.messages()); now != before || a.cluster().Role != manage.Standby || b.cluster().Role != manage.Standby {
		t.Errorf("the stream has grown from %d to %d messages; the hosts are %+v and %+v", before, now, a.cluster(), b.cluster())
	}
}

func commitsLargeState(t *testing.T) {
	s, hook := smallSite(t, "max_payload: 16KB"), newWebhook(t)
	s.files["services/main.yaml"] = fmt.Sprintf(`capsules:
  in: {type: relay}
  last: {type: accumulate, from: in, initial: 0, update: input}
  out: {type: http_out, from: in, url: %s, headers: {Authorization: "Bearer ${secrets.key}"}}
`, hook.URL)
	s.files["tables/large.csv"] = "id,text\n" + "one," + strings.Repeat("t", 3<<20) + "\n" // It is larger than any signal.
	s.args = []string{"--module", "http_client", "--set", "http_client.secrets=key " + hook.URL + " hook-secret"}
	a := s.newHost("a").start().awaitActive()
	large := `"` + strings.Repeat("x", 300_000) + `"`
	a.inject(large)
	moduletest.Eventually(t, "the webhook", func() bool { return len(hook.all()) > 0 })
	b := s.newHost("b").start().awaitStandby("a")
	a.Stop()
	if b.awaitActive().state("last") != large {
		t.Error("the state has not arrived")
	}
	stored := bytes.Join(s.messages(), nil)
	if !bytes.Contains(stored, []byte("${secrets.key}")) || bytes.Contains(stored, []byte("hook-secret")) || bytes.Contains(stored, []byte(password)) {
		t.Error("the stream lacks the project, or has a secret")
	}
}

func waitsForItsLog(t *testing.T) {
	s := smallSite(t)
	a, b := s.pair()
	a.inject("1")
	s.servers[0].kill()
	answered := make(chan rig.Response)
	go func() {
		response, _ := rig.Try("POST", a.URL+inputPath, "2")
		answered <- response
	}()
	a.awaitProblem("lease has run out", "no connection to NATS")
	b.awaitProblem("no connection to NATS")
	for _, h := range []*host{a, b} {
		rig.Do(t, "GET", h.URL+"/readyz?only=active", "").Want(t, 503)
	}
	select {
	case response := <-answered:
		t.Fatalf("without a commit, the injection has got %+v", response)
	default:
	}

	s.servers[0].start()
	(<-answered).Want(t, 202)
	a.awaitActive().wantTotal("3")
	b.awaitStandby("a")
}

// outlivesItsStream also has a host come back that the stream has nothing more for.
func outlivesItsStream(t *testing.T) {
	s := smallSite(t)
	s.args = []string{"--module", "history"}
	a, b := s.pair()
	history := func(h *host) string { return rig.Do(t, "GET", h.URL+"/history/main/in?from=-1h", "").Body }
	a.inject("1000")
	moduletest.Eventually(t, "the standby's history", func() bool { return strings.Contains(history(b), ":1000") })
	b.Stop()
	a.inject("200")
	a.Restart("history") // So it has confirmed that.

	must(t, s.jetStream().DeleteStream(t.Context(), streamName))
	a.WaitForLog("starting over as a standby")
	a.awaitActive().wantTotal("1200")
	rig.WantText(t, rig.Do(t, "GET", a.URL+"/system", "").Body, "the last copy that this host had")
	b.start().awaitStandby("a")
	a.inject("30")
	moduletest.Eventually(t, "a gap in the place of what it has missed", func() bool {
		return regexp.MustCompile(`(?s):1000\b.*"gap":"interrupted".*:30\b`).MatchString(history(b))
	})
	a.Stop()
	b.awaitActive().wantTotal("1230")
}

func publishesRetainedTopicsAgain(t *testing.T) {
	s, broker := smallSite(t), newBroker(t)
	s.files["services/main.yaml"] = "capsules:\n  in: {type: relay}\n  out: {type: mqtt_out, from: in, topic: plant/state, retain: true}\n"
	s.args = broker.args()
	var published atomic.Int32
	broker.client.AddOnPublishReceived(func(paho.PublishReceived) (bool, error) {
		published.Add(1)
		return true, nil
	})
	_, err := broker.client.Subscribe(t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "plant/state"}}})
	must(t, err)
	a, b := s.pair()
	a.inject("1")
	moduletest.Eventually(t, "the message to be confirmed", func() bool {
		return published.Load() == 1 && a.Metric("sighost_mqtt_published_total") == 1
	})
	if connects := b.Metric("sighost_mqtt_connects_total"); connects != 0 {
		t.Errorf("the standby has connected %v times", connects)
	}
	a.Stop()
	moduletest.Eventually(t, "the message again", func() bool { return published.Load() == 2 })
}

func usesNATSWhileActive(t *testing.T) {
	s := smallSite(t)
	s.files["services/main.yaml"] = `capsules:
  in: {type: relay}
  out: {type: nats_out, from: in, subject: plant.count}
  back: {type: nats_in, subject: plant.count}
  total: {type: accumulate, from: back, initial: 0, update: state + input}
`
	s.args = []string{"--module", "nats", "--set", "nats.url=nats://" + s.servers[0].address, "--set", "nats.username=sighost", "--set", "nats.password=" + password}
	a, b := s.pair()
	a.awaitReady().inject("1")
	moduletest.Eventually(t, "the signal to be back", func() bool { return a.state("total") == "1" })
	rig.WantText(t, b.Module("nats").Status, "not the active one")
	a.Stop()
	b.awaitActive().awaitReady().inject("2")
	moduletest.Eventually(t, "the next to be back", func() bool { return b.state("total") == "3" })
}

func endsProgramsAndSessionsWithTheLease(t *testing.T) {
	controller, err := net.Listen("tcp", "127.0.0.1:0") // It never answers, so an attempt lasts longer than a lease.
	must(t, err)
	defer controller.Close()
	program := filepath.Join(t.TempDir(), "program")
	must(t, os.WriteFile(program, []byte("#!/bin/sh\necho $$\nexec sleep 600\n"), 0o755))
	s := smallSite(t)
	s.files["services/main.yaml"] = `capsules:
  line: {type: opcua_in, server: line, nodes: {speed: i=1}}
  program: {type: exec, command: program}
  pid: {type: accumulate, from: program, initial: 0, update: input}
`
	s.args = []string{
		"--module", "opcua", "--set", "opcua.servers=line=opc.tcp://" + controller.Addr().String(), "--set", "opcua.security=line=none",
		"--module", "exec", "--set", "exec.commands=program=" + program,
	}
	a := s.newHost("a").start().awaitActive()
	awaitProgramAfter := func(former int) (pid int) {
		moduletest.Eventually(t, "the program to run", func() bool {
			pid, _ = strconv.Atoi(a.state("pid"))
			return pid != 0 && pid != former
		})
		return pid
	}
	pid := awaitProgramAfter(0)
	exec := a.Module("exec").PID

	s.servers[0].kill()
	moduletest.Eventually(t, "the program to end", func() bool { return syscall.Kill(pid, 0) != nil })
	if syscall.Kill(exec, 0) != nil {
		t.Error("the program has lasted as long as its module")
	}
	moduletest.Eventually(t, "opcua to hang up", func() bool { return strings.Contains(a.Module("opcua").Status, "not the active one") })
	s.servers[0].start()
	awaitProgramAfter(pid)
}
