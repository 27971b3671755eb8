// Command sig-http-server is the module http_server. It serves the host's port for all other modules,
// and checks the origin, host, token and role of every request before any of them sees it.
package main

import (
	"runtime"
	"time"

	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/version"
)

type settings struct {
	origins, allowHosts        []string
	tokenFile, tlsCert, tlsKey string
	insecureNoAuth             bool
	headerTimeout, bodyTimeout time.Duration
	writeTimeout               time.Duration
	maxConnections             int
}

func defaults() settings {
	return settings{headerTimeout: 10 * time.Second, bodyTimeout: 30 * time.Second, writeTimeout: 30 * time.Second, maxConnections: 100_000}
}

func main() {
	gctune.KeepHeadroom(gctune.Thrifty)
	m := module.New(module.Info{Name: module.HTTPServer, Version: version.Version})
	s := newServer(defaults(), m.Log(), m.PublishCredentials)

	module.Setting(m, &s.origins, "origins", "Browser origins to allow, as -o gives them")
	module.Setting(m, &s.allowHosts, "allow_hosts", "Host names to answer to, as --allow-host gives them")
	module.Setting(m, &s.tokenFile, "token_file", "The file of tokens, as --token-file gives it", module.Path)
	module.Setting(m, &s.tlsCert, "tls_cert", "The PEM certificate chain, as --tls-cert gives it", module.Path)
	module.Setting(m, &s.tlsKey, "tls_key", "The PEM private key, as --tls-key gives it", module.Path)
	module.Setting(m, &s.insecureNoAuth, "insecure_no_auth", "Make every caller an admin, as --insecure-no-auth does")
	module.Setting(m, &s.headerTimeout, "header_timeout", "How long a request's headers may take to arrive", module.Positive)
	module.Setting(m, &s.bodyTimeout, "body_timeout", "How long a request's body may take, unless its route streams", module.Positive)
	module.Setting(m, &s.writeTimeout, "write_timeout", "How long a client may leave an answer unread", module.Positive)
	module.Setting(m, &s.maxConnections, "max_connections", "Client connections at once, if the limit on open files allows as many", module.Positive)

	s.requests = m.Counter("requests_total", "Requests received.")
	s.refusals = m.Counter("refused_total", "Requests refused for their origin, host, token or role.")
	m.Gauge("connections", "Open client connections, less those handed to a module.", func() float64 { return float64(s.connections.count()) })
	m.Gauge("goroutines", "Goroutines in the module's process.", func() float64 { return float64(runtime.NumGoroutine()) })

	m.OnConfigure(s.configure)
	m.OnStop(s.stop)
	m.OnHealth(s.health)
	m.ServeGateway(s)
	m.Serve()
}
