// Package broker is what the MQTT and NATS modules share: their settings, the state of their
// connection, payload formats, and the capsules that receive and publish.
package broker

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"strconv"

	"github.com/sighost/sighost/plugins/internal/certificate"
	"github.com/sighost/sighost/sdk/module"
)

// Scheme is a URL scheme with its usual port.
type Scheme struct{ Name, Port string }

// Protocol names a module and the schemes of its URLs.
type Protocol struct {
	Module        string
	Plain, Secure Scheme
}

// Settings say where the broker is and how to log in. They are complete once the module is configured.
type Settings struct {
	// URLs each have a port, and no credentials.
	URLs               []*url.URL
	Username, Password string
	// TLS is nil unless the URLs have the secure scheme.
	TLS *tls.Config

	protocol                  Protocol
	addresses                 []string
	caFile, certFile, keyFile string
}

// DeclareSettings adds the settings that every broker has.
func DeclareSettings(m *module.Module, p Protocol) *Settings {
	s := &Settings{protocol: p, addresses: []string{p.Plain.Name + "://127.0.0.1"}}
	module.Setting(m, &s.addresses, "url", fmt.Sprintf("The broker: %s://HOST[:%s], or %s://HOST[:%s] for TLS. List several, with commas, for a cluster.",
		p.Plain.Name, p.Plain.Port, p.Secure.Name, p.Secure.Port))
	module.Setting(m, &s.Username, "username", "The user to log in as.")
	module.Setting(m, &s.Password, "password", "That user's password. It is refused inside the URL.", module.Secret)
	module.Setting(m, &s.caFile, "ca_file", "PEM certificates to trust in place of the system's.", module.Path)
	module.Setting(m, &s.certFile, "cert_file", "A PEM client certificate.", module.Path)
	module.Setting(m, &s.keyFile, "key_file", "The key of that certificate.", module.Path)
	m.OnConfigure(s.complete)
	return s
}

func (s *Settings) complete() error {
	name, secure := s.protocol.Module, s.protocol.Secure.Name
	if len(s.addresses) == 0 {
		return fmt.Errorf("%s.url is empty", name)
	}
	for _, address := range s.addresses {
		u, err := s.protocol.parse(address)
		if err != nil {
			return fmt.Errorf("%s.url %w", name, err)
		}
		s.URLs = append(s.URLs, u)
		if u.Scheme != s.URLs[0].Scheme {
			return fmt.Errorf("%s.url mixes addresses with and without TLS", name)
		}
	}
	if s.URLs[0].Scheme == secure {
		return s.loadTLS()
	}
	if s.caFile+s.certFile+s.keyFile != "" {
		return fmt.Errorf("certificates are set, but %s.url has no TLS; begin it with %s://", name, secure)
	}
	return nil
}

// parse's errors leave out the address, which may hold a password.
func (p Protocol) parse(address string) (*url.URL, error) {
	malformed := fmt.Errorf("must be %s://HOST[:PORT] or %s://HOST[:PORT]", p.Plain.Name, p.Secure.Name)
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || len(u.RequestURI()) > 1 {
		return nil, malformed
	}
	if u.User != nil {
		return nil, fmt.Errorf("must not hold credentials; set %s.username and %[1]s.password", p.Module)
	}
	port := map[string]string{p.Plain.Name: p.Plain.Port, p.Secure.Name: p.Secure.Port}[u.Scheme]
	if port != "" && u.Port() != "" {
		port = u.Port()
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, malformed
	}
	return &url.URL{Scheme: u.Scheme, Host: net.JoinHostPort(u.Hostname(), port)}, nil
}

func (s *Settings) loadTLS() error {
	name := s.protocol.Module
	s.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	if s.caFile != "" {
		authorities, err := certificate.Authorities(s.caFile)
		if err != nil {
			return fmt.Errorf("%s.ca_file: %w", name, err)
		}
		s.TLS.RootCAs = authorities
	}
	if (s.certFile == "") != (s.keyFile == "") {
		return fmt.Errorf("set both %s.cert_file and %[1]s.key_file, or neither", name)
	}
	if s.certFile == "" {
		return nil
	}
	own, err := certificate.Load(s.certFile, s.keyFile)
	if err != nil {
		return fmt.Errorf("%s.cert_file and key_file: %w", name, err)
	}
	s.TLS.Certificates = []tls.Certificate{own}
	return nil
}
