package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/mail"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/wneessen/go-mail/smtp"

	"github.com/sighost/sighost/plugins/internal/certificate"
	"github.com/sighost/sighost/sdk/module"
)

// stepLimit is how long the server may take to let us in, and then for each mail.
const stepLimit = time.Minute

// server is the module's settings. They are complete once it is configured.
type server struct {
	url, username, password, from, caFile string
	allowPlain                            bool

	address     string
	implicitTLS bool
	tls         *tls.Config
	sender      *mail.Address
	hostname    string
}

func declareServer(m *module.Module) *server {
	s := &server{url: "smtp://127.0.0.1:25"}
	module.Setting(m, &s.url, "url", "The server: smtp://HOST[:587], with STARTTLS, or smtps://HOST[:465].")
	module.Setting(m, &s.username, "username", "The user to log in as.")
	module.Setting(m, &s.password, "password", "That user's password. It is refused inside the URL.", module.Secret)
	module.Setting(m, &s.from, "from", "The sender's address. The default is the username if that is one, and else sighost at this machine.")
	module.Setting(m, &s.caFile, "ca_file", "PEM certificates to trust in place of the system's.", module.Path)
	module.Setting(m, &s.allowPlain, "allow_plain", "Send mail, and the password, without TLS also to a server on another machine.")
	m.OnConfigure(s.complete)
	return s
}

// complete leaves the URL out of its errors, since it may hold a password.
func (s *server) complete() error {
	u, err := url.Parse(s.url)
	if err != nil || u.Hostname() == "" || len(u.RequestURI()) > 1 || (u.Scheme != "smtp" && u.Scheme != "smtps") {
		return errors.New("mail.url must be smtp://HOST[:PORT] or smtps://HOST[:PORT]")
	}
	if u.User != nil {
		return errors.New("mail.url must not hold credentials; set mail.username and mail.password")
	}
	if (s.username == "") != (s.password == "") {
		return errors.New("set both mail.username and mail.password, or neither")
	}
	s.implicitTLS = u.Scheme == "smtps"
	s.address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"smtp": "587", "smtps": "465"}[u.Scheme]))
	s.tls = &tls.Config{ServerName: u.Hostname(), MinVersion: tls.VersionTLS12}
	hostname, _ := os.Hostname() // It only has to be some name.
	s.hostname = cmp.Or(hostname, "localhost")
	return cmp.Or(s.readSender(), s.readAuthorities())
}

func (s *server) readSender() (err error) {
	if s.from == "" && strings.Contains(s.username, "@") {
		s.from = s.username
	}
	s.sender, err = parseAddress(cmp.Or(s.from, "sighost@"+s.hostname))
	if err != nil {
		return fmt.Errorf("mail.from: %w", err)
	}
	return nil
}

func parseAddress(text string) (*mail.Address, error) {
	address, err := mail.ParseAddress(text)
	if err != nil {
		return nil, fmt.Errorf("%.200q is not one address, such as ops@example.com or Night shift <ops@example.com>", text)
	}
	return address, nil
}

// envelope spells an address as MAIL and RCPT take it.
func envelope(a *mail.Address) string { return (&mail.Address{Address: a.Address}).String() }

func (s *server) readAuthorities() error {
	if s.caFile == "" {
		return nil
	}
	authorities, err := certificate.Authorities(s.caFile)
	if err != nil {
		return fmt.Errorf("mail.ca_file: %w", err)
	}
	s.tls.RootCAs = authorities
	return nil
}

// session is a connection that is ready for mail.
type session struct {
	*smtp.Client
	conn   net.Conn
	forget func() bool
}

// connect returns a session that ends when ctx does. The caller closes it.
func (s *server) connect(ctx context.Context) (*session, error) {
	conn, err := (&net.Dialer{Timeout: stepLimit}).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return nil, err
	}
	c := &session{conn: conn, forget: context.AfterFunc(ctx, func() { conn.Close() })}
	c.extend(stepLimit)
	if err := s.logIn(c); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *session) extend(limit time.Duration) {
	_ = c.conn.SetDeadline(time.Now().Add(limit)) // On a closed connection the next call fails.
}

func (c *session) close() {
	c.forget()
	c.conn.Close()
}

func (s *server) logIn(c *session) (err error) {
	stream := c.conn
	if s.implicitTLS {
		stream = tls.Client(c.conn, s.tls)
	}
	c.Client, err = smtp.NewClient(stream, s.tls.ServerName)
	if err == nil {
		err = c.Hello(s.hostname)
	}
	if err == nil && !s.implicitTLS {
		err = s.startTLS(c)
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("%w; name the certificate to trust in mail.ca_file", err)
	}
	if err != nil || s.username == "" {
		return err
	}
	// Whether the password may go without TLS is settled by now.
	auth := smtp.PlainAuth("", s.username, s.password, s.tls.ServerName, true)
	_, offered := c.Extension("AUTH")
	if mechanisms := strings.Fields(offered); slices.Contains(mechanisms, "LOGIN") && !slices.Contains(mechanisms, "PLAIN") {
		auth = smtp.LoginAuth(s.username, s.password, s.tls.ServerName, true)
	}
	if err := c.Auth(auth); err != nil {
		return fmt.Errorf("mail.username and mail.password were not accepted: %w", err)
	}
	return nil
}

func (s *server) startTLS(c *session) error {
	if offered, _ := c.Extension("STARTTLS"); offered {
		return c.StartTLS(s.tls)
	}
	if peer, isTCP := c.conn.RemoteAddr().(*net.TCPAddr); s.allowPlain || (isTCP && peer.IP.IsLoopback()) {
		return nil
	}
	return errors.New("it offers no STARTTLS; use smtps://, or set mail.allow_plain=true to send without TLS")
}
