// Command standby starts three NATS servers and two hosts on loopback, kills the active host, and shows the
// other one going on. Run it from the top of the checkout, after `make build` and `.ci/run install`:
//
//	go run ./examples/standby
package main

import (
	"context"
	"crypto/rand"
	"embed"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

//go:embed nats.conf project
var files embed.FS

var (
	sighost    = flag.String("sighost", "bin/sighost", "the host's binary, with its modules beside it")
	natsServer = flag.String("nats-server", "bin/tools/nats-server", "the NATS server's binary")
	once       = flag.Bool("once", false, "end after the takeover")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "standby:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "sighost-standby-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &site{dir: dir, password: "p" + rand.Text()}
	defer s.end()
	if err := s.prepare(); err != nil {
		return err
	}

	if err := s.showTakeover(ctx); err != nil || *once {
		return err
	}
	fmt.Printf("Stop or kill either host, and watch the other. The logs are in %s. Ctrl-C ends it all.\n", dir)
	<-ctx.Done()
	return nil
}

func (s *site) showTakeover(ctx context.Context) error {
	a, b := &host{name: "a", address: s.addresses[6]}, &host{name: "b", address: s.addresses[7]}
	if err := s.startHost(ctx, a, manage.Active); err != nil {
		return err
	}
	if err := s.startHost(ctx, b, manage.Standby); err != nil {
		return err
	}
	if err := a.add(ctx, 60); err != nil {
		return err
	}

	fmt.Println("Killing a.")
	killed := time.Now()
	if err := a.process.Kill(); err != nil {
		return err
	}
	if err := b.await(ctx, manage.Active); err != nil {
		return err
	}
	fmt.Printf("b has taken over after %.1f s.\n", time.Since(killed).Seconds())
	if err := b.add(ctx, 60); err != nil {
		return err
	}
	return s.startHost(ctx, a, manage.Standby)
}

// site is the processes, and a folder for their files.
type site struct {
	dir, password string
	// addresses are three for NATS's clients, three for its routes, and two for the hosts.
	addresses []string
	commands  []*exec.Cmd
}

func (s *site) prepare() error {
	for _, name := range []string{"a", "b", "nats"} {
		if err := os.CopyFS(filepath.Join(s.dir, name), files); err != nil {
			return err
		}
	}
	if err := s.findAddresses(8); err != nil {
		return err
	}
	var routes []string
	for _, address := range s.addresses[3:6] {
		routes = append(routes, fmt.Sprintf(`"nats://route:%s@%s"`, s.password, address))
	}
	for i := range 3 {
		name := fmt.Sprint("nats", i)
		server := exec.Command(*natsServer, "-c", filepath.Join(s.dir, "nats", "nats.conf"))
		server.Env = append(os.Environ(), "NATS_NAME="+name, "NATS_LISTEN="+s.addresses[i], "NATS_CLUSTER_LISTEN="+s.addresses[3+i],
			fmt.Sprintf("NATS_STORE=%q", filepath.Join(s.dir, name)), "NATS_ROUTES=["+strings.Join(routes, ",")+"]",
			"NATS_PASSWORD="+s.password, "NATS_ROUTE_PASSWORD="+s.password)
		if err := s.start(name, server); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(s.dir, "password"), []byte(s.password), 0o600)
}

func (s *site) findAddresses(count int) error {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close() // Only at the end, so that all differ.
		s.addresses = append(s.addresses, listener.Addr().String())
	}
	return nil
}

func (s *site) start(name string, command *exec.Cmd) error {
	log, err := os.OpenFile(filepath.Join(s.dir, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return err
	}
	s.commands = append(s.commands, command)
	return nil
}

func (s *site) end() {
	for _, command := range s.commands {
		_ = command.Process.Kill() // Some have ended already.
		_ = command.Wait()
	}
}

type host struct {
	name, address string
	process       *os.Process
	api           manage.Client
}

func (s *site) startHost(ctx context.Context, h *host, role string) error {
	command := exec.Command(*sighost, "-p", filepath.Join(s.dir, h.name, "project"), "-m", h.address, "--module", "history", "--module", "cluster",
		"--set", "cluster.name=plant", "--set", "cluster.host="+h.name, "--set", "cluster.url=nats://"+strings.Join(s.addresses[:3], ",nats://"),
		"--set", "cluster.username=sighost", "--set", "cluster.password=@"+filepath.Join(s.dir, "password"))
	if err := s.start(h.name, command); err != nil {
		return err
	}
	c, err := client.New(h.address, client.Options{})
	if err != nil {
		return err
	}
	h.process, h.api = command.Process, c.Manage()
	if err := h.await(ctx, role); err != nil {
		return err
	}
	fmt.Printf("%s is %s, as process %d, at http://%s\n", h.name, role, h.process.Pid, h.address)
	return nil
}

func (h *host) await(ctx context.Context, role string) error {
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		system, err := h.api.System(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil && system.Cluster.Role == role && system.Cluster.Problem == "":
			return nil
		case time.Since(began) < time.Minute:
		case err != nil:
			return fmt.Errorf("the host %s does not answer: %w", h.name, err)
		default:
			return fmt.Errorf("the host %s has not become %s: %s", h.name, role, system.Cluster.Problem)
		}
	}
}

// add returns once JetStream has the new total.
func (h *host) add(ctx context.Context, n int64) error {
	input := terminal.Ref{Service: "main", Instance: "in", Terminal: capsule.Default}
	if err := h.api.Inject(ctx, input, value.BatchOf(value.Int(n))); err != nil {
		return err
	}
	total, err := h.api.InstanceState(ctx, "main", "total", "")
	if err == nil {
		fmt.Printf("Sent %d to %s. Its total is %s.\n", n, h.name, total.State)
	}
	return err
}
