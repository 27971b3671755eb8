// Command sig-cluster is the module cluster: it keeps the log of hosts that stand in for each other, in a
// stream of NATS JetStream. The hosts do the rest, and this process may be replaced at any time.
package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/x/gctune"
	"github.com/sighost/sighost/sdk/x/version"
)

const (
	// A server that is frozen or cut off is left after about three pings, well within the host's lease.
	pingInterval   = 700 * time.Millisecond
	dialTimeout    = time.Second
	reconnectPause = 200 * time.Millisecond
)

var (
	protocol = broker.Protocol{
		Module: "cluster",
		Plain:  broker.Scheme{Name: "nats", Port: "4222"},
		Secure: broker.Scheme{Name: "tls", Port: "4222"},
	}
	validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
)

func main() {
	gctune.KeepHeadroom(gctune.Fast)
	m := module.New(module.Info{Name: protocol.Module, Version: version.Version, Role: access.Admin})
	settings := broker.DeclareSettings(m, protocol)
	log := new(streamLog)
	var name, host, token, credentials string
	module.Setting(m, &token, "token", "A token to log in with.", module.Secret)
	module.Setting(m, &credentials, "credentials", "The text of a .creds file to log in with, as in @user.creds.", module.Secret)
	module.Setting(m, &name, "name", "Hosts with one name elect one to be active. Their stream is sighost-NAME.", module.Required)
	module.Setting(m, &host, "host", "What the other hosts call this one. By default it is the machine's name and the port.")
	module.Setting(m, &log.replicas, "replicas", "How many servers keep a new stream. With 0 it is 3, or 1 on a lone server.")
	m.OnConfigure(func() error {
		switch {
		case !validName.MatchString(name):
			return fmt.Errorf("cluster.name must be 1 to 64 letters, digits, - or _, not %.80q", name)
		case log.replicas < 0 || log.replicas > 5:
			return fmt.Errorf("cluster.replicas is %d, and must be from 0 to 5", log.replicas)
		}
		log.name, log.subject = "sighost-"+name, "sighost-cluster."+name
		return nil
	})

	m.KeepSharedLog(log)
	m.Status(log.status)
	m.OnStart(func(context.Context) error {
		options := []nats.Option{nats.Token(token)}
		if credentials != "" {
			options = append(options, nats.UserCredentialBytes([]byte(credentials)))
		}
		return log.connect(settings, options)
	})
	m.OnHealth(func(context.Context) error {
		if log.conn.IsClosed() { // After some of a server's errors the library does not reconnect.
			return errors.Join(errors.New("the connection has ended for good"), log.conn.LastError())
		}
		return nil
	})
	m.OnStop(func(context.Context) { log.conn.Close() })
	m.Serve()
}

func (l *streamLog) connect(settings *broker.Settings, options []nats.Option) (err error) {
	var addresses []string
	for _, address := range settings.URLs {
		addresses = append(addresses, address.String())
	}
	failed := func(_ *nats.Conn, cause error) {
		if cause != nil {
			l.failure.Store(&cause)
		}
	}
	recovered := func(*nats.Conn) { l.failure.Store(nil) }
	options = append(options,
		nats.Name("sighost cluster"), nats.UserInfo(settings.Username, settings.Password),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(reconnectPause), nats.IgnoreAuthErrorAbort(),
		nats.IgnoreDiscoveredServers(),
		nats.ReconnectBufSize(-1), // The host tries again.
		nats.Timeout(dialTimeout), nats.PingInterval(pingInterval), nats.FlusherTimeout(3*pingInterval), nats.ReconnectOnFlusherError(),
		nats.ConnectHandler(recovered), nats.ReconnectHandler(recovered), nats.DisconnectErrHandler(failed), nats.ReconnectErrHandler(failed),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, cause error) { failed(conn, cause) }),
	)
	if settings.TLS != nil {
		options = append(options, nats.Secure(settings.TLS))
	}
	l.conn, err = nats.Connect(strings.Join(addresses, ","), options...)
	if err != nil {
		return err
	}
	l.js, err = jetstream.New(l.conn)
	return err
}

func (l *streamLog) status() string {
	if err := l.checkConnection(); err != nil {
		return err.Error()
	}
	return "connected to " + l.conn.ConnectedUrlRedacted()
}
