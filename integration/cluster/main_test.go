package cluster_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	streamName = "sighost-plant"
	subject    = "sighost-cluster.plant"
	password   = "nats-secret"
	inputPath  = "/services/main/instances/in/inputs/__default_terminal_value"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// server is a program on a loopback port of its own.
type server struct {
	t       testing.TB
	address string
	command []string
	env     []string
	process *exec.Cmd
}

func (s *server) start() {
	s.t.Helper()
	s.process = exec.Command(s.command[0], s.command[1:]...)
	s.process.Env = append(os.Environ(), s.env...)
	must(s.t, s.process.Start())
	moduletest.Eventually(s.t, s.command[0]+" to listen", func() bool {
		conn, err := net.Dial("tcp", s.address)
		return err == nil && conn.Close() == nil
	})
}

func (s *server) kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
		s.process = nil
	}
}

func newServer(t testing.TB, address, program, config string, env ...string) *server {
	t.Helper()
	dir := moduletest.WriteProject(t, "", map[string]string{"server.conf": config})
	s := &server{t: t, address: address, command: []string{program, "-c", filepath.Join(dir, "server.conf")}, env: env}
	t.Cleanup(s.kill)
	s.start()
	return s
}

// natsServer is the build that .ci/run makes. Debian's is too old to sync each message.
func natsServer(t testing.TB) string {
	path := rig.Path("bin", "tools", "nats-server")
	if _, err := os.Stat(path); err != nil {
		rig.Missing(t, "bin/tools/nats-server")
	}
	return path
}

// loneServer allows what the manual says that a host needs, and the subjects of a test's signals.
func loneServer(t testing.TB, lines ...string) *server {
	address := rig.FreeAddress(t)
	permissions := fmt.Sprintf(`{publish: [%q, "$JS.API.>", "plant.>"], subscribe: ["_INBOX.>", "plant.>"]}`, subject)
	login := fmt.Sprintf("authorization {users: [{user: sighost, password: %s, permissions: %s}]}", password, permissions)
	return newServer(t, address, natsServer(t), strings.Join(append(lines, "listen: "+address, login), "\n"))
}

// threeServers have the configuration of examples/standby.
func threeServers(t testing.TB) (servers []*server) {
	config, err := os.ReadFile(rig.Path("examples", "standby", "nats.conf"))
	must(t, err)
	var listens, routes []string
	for range 3 {
		listens = append(listens, rig.FreeAddress(t))
		routes = append(routes, fmt.Sprintf(`"nats://route:route-secret@%s"`, listens[len(listens)-1]))
	}
	for i, listen := range listens {
		address := rig.FreeAddress(t)
		servers = append(servers, newServer(t, address, natsServer(t), string(config),
			fmt.Sprint("NATS_NAME=server", i), "NATS_LISTEN="+address, "NATS_CLUSTER_LISTEN="+listen, fmt.Sprintf("NATS_STORE=%q", t.TempDir()),
			"NATS_ROUTES=["+strings.Join(routes, ",")+"]", "NATS_PASSWORD="+password, "NATS_ROUTE_PASSWORD=route-secret"))
	}
	return servers
}

// cable is a host's way to one server. While it is cut it passes nothing on, and says nothing.
type cable struct {
	address string
	mu      sync.Mutex
	mended  sync.Cond
	isCut   bool
}

func newCable(t testing.TB, to string) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	c := &cable{address: listener.Addr().String()}
	c.mended.L = &c.mu
	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		cancel()
		c.set(false)
		workers.Wait()
	})
	workers.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", to)
			if err != nil {
				near.Close()
				continue
			}
			for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
				workers.Go(func() {
					defer context.AfterFunc(ctx, func() { ends[1].Close() })()
					_, _ = io.Copy(gated{c, ends[0]}, ends[1])
					ends[0].Close()
				})
			}
		}
	})
	return c
}

func (c *cable) set(isCut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isCut = isCut
	c.mended.Broadcast()
}

// gated delivers late what was sent while the cable was cut, as TCP does.
type gated struct {
	*cable
	to io.Writer
}

func (g gated) Write(data []byte) (int, error) {
	g.mu.Lock()
	for g.isCut {
		g.mended.Wait()
	}
	g.mu.Unlock()
	return g.to.Write(data)
}

// site is servers, and what all of its hosts are started with.
type site struct {
	t       testing.TB
	servers []*server
	files   map[string]string
	args    []string
}

// host has a folder and a port that outlast its processes.
type host struct {
	*moduletest.Host
	site      *site
	name, dir string
	address   string
	cables    []*cable
}

func (s *site) newHost(name string) *host {
	return &host{site: s, name: name, dir: moduletest.WriteProject(s.t, "", s.files), address: rig.FreeAddress(s.t)}
}

// wired gives the host a cable to each server.
func (h *host) wired() *host {
	for _, server := range h.site.servers {
		h.cables = append(h.cables, newCable(h.site.t, server.address))
	}
	return h
}

func (h *host) cut(isCut bool) {
	for _, c := range h.cables {
		c.set(isCut)
	}
}

func (h *host) startAlone(args ...string) *host {
	h.site.t.Helper()
	all := append([]string{"-p", h.dir, "-m", h.address}, h.site.args...)
	h.Host = moduletest.Start(h.site.t, moduletest.Options{Args: append(all, args...)})
	return h
}

func (h *host) start(args ...string) *host {
	h.site.t.Helper()
	var urls []string
	for i, server := range h.site.servers {
		address := server.address
		if h.cables != nil {
			address = h.cables[i].address
		}
		urls = append(urls, "nats://"+address)
	}
	return h.startAlone(append([]string{
		"--module", "cluster", "--set", "cluster.name=plant", "--set", "cluster.host=" + h.name, "--set", "cluster.url=" + strings.Join(urls, ","),
		"--set", "cluster.username=sighost", "--set", "cluster.password=" + password,
	}, args...)...)
}

// pair returns an active host, and a standby that has caught up.
func (s *site) pair() (active, standby *host) {
	s.t.Helper()
	active = s.newHost("a").start().awaitActive()
	return active, s.newHost("b").start().awaitStandby("a")
}

func (h *host) die() {
	h.Signal(syscall.SIGKILL)
	h.Wait()
}

// cluster is zero while the host does not answer.
func (h *host) cluster() manage.Cluster {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	system, _ := h.Manage().System(ctx)
	return *cmp.Or(system.Cluster, new(manage.Cluster))
}

func (h *host) awaitActive() *host {
	h.site.t.Helper()
	moduletest.Eventually(h.site.t, h.name+" to be active", func() bool { return h.cluster().Role == manage.Active })
	return h
}

func (h *host) awaitStandby(active string) *host {
	h.site.t.Helper()
	want := manage.Cluster{Name: "plant", Host: h.name, Role: manage.Standby, Active: active}
	moduletest.Eventually(h.site.t, h.name+" to stand by for "+active, func() bool { return h.cluster() == want })
	return h
}

// awaitProblem waits until /readyz has one with all the texts.
func (h *host) awaitProblem(texts ...string) {
	h.site.t.Helper()
	moduletest.Eventually(h.site.t, fmt.Sprintf("%s to have the problem %q", h.name, texts), func() bool {
		response, _ := rig.Try("GET", h.URL+"/readyz", "")
		found := response.Status == 503
		for _, text := range texts {
			found = found && strings.Contains(response.Body, text)
		}
		return found
	})
}

// inject sends to main/in.
func (h *host) inject(body string) {
	h.site.t.Helper()
	rig.Do(h.site.t, "POST", h.URL+inputPath, body).Want(h.site.t, 202)
}

// state is that of an instance of main, or empty while the host does not tell.
func (h *host) state(instance string) string {
	answer, _ := h.Manage().InstanceState(context.Background(), "main", instance, "")
	return string(answer.State)
}

func (h *host) wantTotal(want string) {
	h.site.t.Helper()
	if got := h.state("total"); got != want {
		h.site.t.Fatalf("the total is %q on %s, want %s", got, h.name, want)
	}
}

func (s *site) jetStream() jetstream.JetStream {
	s.t.Helper()
	var urls []string
	for _, server := range s.servers {
		urls = append(urls, server.address)
	}
	conn, err := nats.Connect(strings.Join(urls, ","), nats.UserInfo("sighost", password), nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	must(s.t, err)
	s.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must(s.t, err)
	return js
}

func (s *site) stream() (stream jetstream.Stream) {
	s.t.Helper()
	js := s.jetStream()
	moduletest.Eventually(s.t, "the stream", func() bool {
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
		defer cancel()
		stream, _ = js.Stream(ctx, streamName)
		return stream != nil
	})
	return stream
}

// messages returns all that the stream has.
func (s *site) messages() (all [][]byte) {
	s.t.Helper()
	stream := s.stream()
	state := stream.CachedInfo().State
	for number := state.FirstSeq; number <= state.LastSeq; number++ {
		message, err := stream.GetMsg(s.t.Context(), number)
		must(s.t, err)
		all = append(all, message.Data)
	}
	return all
}
