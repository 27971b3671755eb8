package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/plugins/internal/certificate"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/gateway"
)

const (
	maxHeaderBytes = 64 << 10
	maxBodyBytes   = 1 << 20
	// maxStreams lets one HTTP/2 connection, such as a proxy's, hold many polls.
	maxStreams = 10_000
	// idleTimeout applies between requests only.
	idleTimeout = 5 * time.Minute

	// At a stop, requests get stopGrace to finish, and the rest get farewellGrace to be told 503.
	stopGrace     = time.Second
	farewellGrace = 250 * time.Millisecond
)

var errStopping = fault.New(fault.Unavailable, "the HTTP server is stopping; try again")

// server is the gateway: its settings, what it has read from files, and its life.
type server struct {
	settings
	log     hclog.Logger
	publish func(ctx context.Context, credentials []string) error

	user        uint32 // that the host runs as
	sites       sites
	tokens      keyring
	certificate atomic.Pointer[tls.Certificate]
	routes      atomic.Pointer[routeTable]
	changing    sync.Mutex // held by SetRoutes and Reload

	http        *http.Server
	endRequests context.CancelCauseFunc
	failure     atomic.Pointer[error]
	upgrading   sync.WaitGroup // hand-overs and tunnels, of which http knows nothing

	requests, refusals *atomic.Uint64
	connections        *connections
}

func newServer(given settings, logger hclog.Logger, publish func(context.Context, []string) error) *server {
	s := &server{settings: given, log: logger, publish: publish, user: uint32(os.Geteuid()), connections: newConnections(0)}
	s.routes.Store(new(routeTable))
	return s
}

func (s *server) configure() (err error) {
	if (s.tlsCert == "") != (s.tlsKey == "") {
		return errors.New("--tls-cert and --tls-key go together; give both")
	}
	if s.tokenFile != "" && s.insecureNoAuth {
		return errors.New("--token-file and --insecure-no-auth contradict each other; leave one out")
	}
	s.sites, err = parseSites(s.origins, s.allowHosts)
	if err != nil {
		return err
	}
	room, err := connectionsThatFit()
	if err != nil {
		return err
	}
	s.connections.limit = min(s.maxConnections, room)
	if s.tokenFile != "" {
		if err := s.tokens.load(s.tokenFile); err != nil {
			return err
		}
	}
	return s.loadCertificate()
}

// SetRoutes implements module.Gateway.
func (s *server) SetRoutes(table gateway.Table) {
	s.changing.Lock()
	defer s.changing.Unlock()
	old := s.routes.Load()
	next := newRouteTable(table, old)
	s.routes.Store(next)
	for socket, transport := range old.transports {
		if next.transports[socket] == nil {
			transport.CloseIdleConnections() // A busy one is closed after its last request.
		}
	}
}

// Listen implements module.Gateway.
func (s *server) Listen(ctx context.Context, port net.Listener) error {
	address, _ := port.Addr().(*net.TCPAddr)
	switch {
	case s.tokenFile != "":
		if err := s.publish(ctx, s.tokens.credentials()); err != nil {
			return err
		}
	case s.insecureNoAuth:
		s.log.Warn("--insecure-no-auth: whoever reaches the port may do anything", "address", port.Addr().String())
	case address == nil || !address.IP.IsLoopback():
		return fmt.Errorf("%s is open to other machines, so it needs tokens: make one with `sigctl token` and pass its file "+
			"as --token-file, or listen on 127.0.0.1; --insecure-no-auth lets anyone do anything", port.Addr())
	}

	requests, endRequests := context.WithCancelCause(context.Background())
	s.endRequests = endRequests
	s.http = &http.Server{
		Handler:                      s,
		BaseContext:                  func(net.Listener) context.Context { return requests },
		ConnContext:                  s.withPeerCheck,
		ConnState:                    s.connections.track,
		ErrorLog:                     log.New(errorLog{s.log}, "", 0),
		ReadHeaderTimeout:            s.headerTimeout,
		IdleTimeout:                  idleTimeout,
		MaxHeaderBytes:               maxHeaderBytes,
		DisableGeneralOptionsHandler: true,
		HTTP2:                        &http.HTTP2Config{MaxConcurrentStreams: maxStreams, WriteByteTimeout: s.writeTimeout},
		Protocols:                    new(http.Protocols),
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetHTTP2(true)
	s.http.Protocols.SetUnencryptedHTTP2(true)
	go func() {
		err := s.serve(port)
		if !errors.Is(err, http.ErrServerClosed) {
			s.failure.Store(&err)
		}
	}()
	return nil
}

func (s *server) serve(port net.Listener) error {
	if s.tlsCert == "" {
		return s.http.Serve(port)
	}
	s.http.TLSConfig = &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil },
	}
	return s.http.ServeTLS(gatheringListener{port}, "", "")
}

// Reload implements module.Gateway.
func (s *server) Reload(ctx context.Context) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	err := s.loadCertificate()
	if err != nil {
		err = fmt.Errorf("%w; the old certificate stays in use", err)
	}
	if s.tokenFile == "" {
		return err
	}
	err = errors.Join(err, s.tokens.reload(s.tokenFile))
	valid := s.tokens.credentials()
	if len(valid) == 0 {
		s.log.Warn("the token file holds no token, so every caller is refused", "file", s.tokenFile)
	}
	return errors.Join(err, s.publish(ctx, valid))
}

func (s *server) health(context.Context) error {
	if err := s.failure.Load(); err != nil {
		return fmt.Errorf("the port is no longer served: %w", *err)
	}
	return nil
}

func (s *server) stop(ctx context.Context) {
	if s.http == nil {
		return
	}
	s.connections.stopping.Store(true)
	grace, cancel := context.WithTimeout(ctx, stopGrace)
	defer cancel()
	err := s.http.Shutdown(grace)
	if err == nil {
		go func() {
			s.upgrading.Wait()
			cancel()
		}()
		<-grace.Done()
	}
	s.endRequests(errStopping)
	farewell, cancelFarewell := context.WithTimeout(ctx, farewellGrace)
	defer cancelFarewell()
	_ = s.http.Shutdown(farewell) // What is still open ends with the process.
}

// errorLog takes net/http's complaints. Those that any client can cause stay out of the default log.
type errorLog struct{ log hclog.Logger }

func (l errorLog) Write(p []byte) (int, error) {
	line, level := strings.TrimSpace(string(p)), hclog.Debug
	if strings.Contains(line, "panic serving") || strings.HasPrefix(line, "http: Accept error") {
		level = hclog.Error
	}
	l.log.Log(level, line)
	return len(p), nil
}

// loadCertificate reads the pair of files, if there is one. After an error nothing has changed.
func (s *server) loadCertificate() error {
	if s.tlsCert == "" {
		return nil
	}
	pair, err := certificate.Load(s.tlsCert, s.tlsKey)
	if err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	s.certificate.Store(&pair)
	return nil
}
