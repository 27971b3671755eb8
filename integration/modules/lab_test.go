package modules_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-plugin"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/ws"
	"github.com/sighost/sighost/sdk/x/wire"
)

// lab is a module that misbehaves on request. Its edition, which is also its version, changes what it declares.
type lab struct {
	*module.Module
	edition          string
	password, refuse string
	sick             atomic.Bool
	gateOpened       chan struct{}
}

func serveLab(edition string) {
	info := module.Info{Name: "lab", Version: edition}
	switch edition {
	case "renamed":
		info.Name = "other"
	case "needy":
		info.Needs = []string{"absent"}
	}
	l := &lab{Module: module.New(info), edition: edition, gateOpened: make(chan struct{})}
	module.Setting(l.Module, &l.password, "password", "A secret", module.Secret)
	module.Setting(l.Module, &l.refuse, "refuse", "A file that makes the start fail while it exists", module.Path)
	l.OnStart(func(context.Context) error {
		if _, err := os.Stat(l.refuse); err == nil {
			return fmt.Errorf("told to refuse %s", l.password)
		}
		return nil
	})
	l.OnHealth(func(context.Context) error {
		if l.sick.Load() {
			return errors.New("feeling sick")
		}
		return nil
	})
	l.OnStop(func(context.Context) { l.Log().Info("lab flushed") })
	l.Status(func() string { return "idle " + l.password })
	l.Gauge("answer", "A constant.", func() float64 { return 42 })
	l.Gauge("unknown", "What JSON cannot hold.", math.NaN)
	l.declareCapsules()
	l.declareRoutes()
	switch edition {
	case "clashing":
		l.HandleFunc("GET /feed/{$}", access.Read, http.NotFound, module.Upgrade)
	case "mistaken":
		l.Counter("answer", "Again.")
		l.Handle("no slash", access.Read, http.NotFoundHandler())
	}
	l.Serve()
}

func (l *lab) declareRoutes() {
	requests := l.Counter("requests_total", "Requests.")
	route := func(name string, answer func(argument string) any) {
		l.HandleFunc("GET /lab/"+name, access.Read, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			fmt.Fprint(w, answer(r.URL.RawQuery))
		})
	}
	route("edition", func(string) any { return l.edition })
	route("password", func(string) any { return l.password })
	route("launch", func(string) any { return strings.Join(append(os.Environ(), os.Args[1:]...), "\n") })
	route("sockets", func(string) any { return os.Getenv(plugin.EnvUnixSocketDir) })
	route("sicken", func(string) any { return l.sick.Swap(true) })
	route("open", func(string) any { close(l.gateOpened); return nil })
	route("panic", func(string) any { panic("a handler's mistake") })
	route("crash", func(string) any {
		fmt.Fprintln(os.Stderr, "last words", l.password)
		go panic("a goroutine's mistake")
		select {}
	})
	route("blab", func(string) any {
		l.Log().Warn("logging in with "+l.password, "password", l.password, "nested", []string{l.password})
		fmt.Printf("%s\n%[1]q\nblabbed\n", l.password)
		return nil
	})
	route("spawn", spawn)
	route("babble", babble)
	route("tap", l.tap)
	l.HandleFunc("GET /lab/half", access.Read, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "the first half")
		w.(http.Flusher).Flush()
		panic("a late mistake")
	})
	l.HandleFunc("GET /lab/services", access.Read, func(w http.ResponseWriter, r *http.Request) {
		services, _ := l.Manage().Services(r.Context())
		fault.WriteJSON(w, http.StatusOK, services)
	})
	l.HandleFunc("GET /lab/echo", access.Read, l.echo, module.Upgrade)
}

// spawn leaves a child that holds the module's pipes, in its process group or in another.
func spawn(where string) any {
	child := exec.Command("sleep", "120")
	child.Stdout, child.Stderr, child.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setpgid: where == "outside"}
	if err := child.Start(); err != nil {
		return err
	}
	return child.Process.Pid
}

func babble(how string) any {
	for _, pipe := range []io.Writer{os.Stdout, os.Stderr} {
		switch how {
		case "long":
			fmt.Fprint(pipe, strings.Repeat("x", 5<<20))
		case "many":
			fmt.Fprint(pipe, strings.Repeat("chatter\n", 5000))
		default:
			fmt.Fprint(pipe, "\n"+`{"@message":1}
{"@message":null,"@level":[],"@timestamp":7}
{"@message":"forged\n[ERROR] sighost: line\u001b[2J","@level":"off"}
null
{"@message":
`+"\xff\x00\n"+`{"@level":"warn","@message":"babbled","count":3}`+"\n")
		}
	}
	return nil
}

// tap logs what a terminal carries, and obeys the string "hang".
func (l *lab) tap(path string) any {
	ref, err := terminal.Parse(path)
	if err == nil {
		_, err = l.Tap(l.Context(), ref, func(b value.Batch) {
			for s := range b.Borrowed() {
				if s.Value == value.String("hang") {
					time.Sleep(time.Hour)
				}
				l.Log().Info(fmt.Sprintf("tapped kind=%s len=%d lost=%d;", s.Value.Kind(), s.Value.Len(), s.Lost))
			}
		})
	}
	return err
}

func (l *lab) echo(w http.ResponseWriter, r *http.Request) {
	conn, err := ws.Accept(w, r)
	if err != nil {
		return
	}
	for err == nil {
		var message []byte
		if message, err = conn.Read(r.Context()); string(message) == "panic" {
			panic("a mistake on a socket")
		} else if err == nil {
			err = conn.Write(r.Context(), message)
		}
	}
	_ = conn.CloseNow()
	l.Log().Info("echo ended", "cancelled", r.Context().Err() != nil)
}

func serveFutureProtocol() {
	handshake := wire.Handshake
	handshake.ProtocolVersion++
	plugin.Serve(&plugin.ServeConfig{HandshakeConfig: handshake, Plugins: wire.Plugins(pb.UnimplementedModuleServer{}), GRPCServer: plugin.DefaultGRPCServer})
}
