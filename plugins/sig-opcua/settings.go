package main

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/gopcua/opcua/ua"

	"github.com/sighost/sighost/plugins/internal/field"
	"github.com/sighost/sighost/sdk/module"
)

// settings are complete once the module is configured.
type settings struct {
	// servers is nil in a process that only describes the module.
	servers      map[string]*server
	certificates certificates

	addresses, security []string
	logins              string
}

var securityModes = map[string]ua.MessageSecurityMode{
	"encrypt": ua.MessageSecurityModeSignAndEncrypt,
	"sign":    ua.MessageSecurityModeSign,
	"none":    ua.MessageSecurityModeNone,
}

func declareSettings(m *module.Module) *settings {
	s := new(settings)
	c := &s.certificates
	module.Setting(m, &s.addresses, "servers", "The servers that projects may read, each as NAME=opc.tcp://HOST[:4840]")
	module.Setting(m, &c.trustPath, "trust", "The servers' certificates: a DER or PEM file, or a folder of them", module.Path)
	module.Setting(m, &s.security, "security", "The servers that get less than signing and encryption, each as NAME=sign or NAME=none")
	module.Setting(m, &s.logins, "logins", "One a line: NAME USER PASSWORD. Give it as @FILE. A server without one is read anonymously", module.Secret)
	module.Setting(m, &c.certFile, "cert_file", "A PEM client certificate, in place of the one that the module makes", module.Path)
	module.Setting(m, &c.keyFile, "key_file", "The RSA key of that certificate", module.Path)
	m.OnConfigure(s.complete)
	return s
}

func (s *settings) complete() (err error) {
	s.servers, err = field.ParseNamed("opcua.servers", s.addresses, s.newServer)
	if err != nil {
		return err
	}
	if _, err := field.ParseNamed("opcua.security", s.security, s.setSecurity); err != nil {
		return err
	}
	for i, line := range strings.Split(s.logins, "\n") {
		if err := s.setLogin(strings.TrimSpace(line)); err != nil {
			return fmt.Errorf("opcua.logins, line %d: %w", i+1, err)
		}
	}
	return s.certificates.configure()
}

func (s *settings) newServer(name, address string) (*server, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme != "opc.tcp" || u.Hostname() == "":
		return nil, errors.New("the address must be opc.tcp://HOST[:PORT][/PATH]")
	case u.User != nil:
		return nil, errors.New("the address must not hold a login; put that in opcua.logins")
	}
	return &server{name: name, address: address, mode: ua.MessageSecurityModeSignAndEncrypt, certificates: &s.certificates}, nil
}

func (s *settings) setSecurity(name, mode string) (*server, error) {
	target, err := s.find(name)
	if err != nil {
		return nil, err
	}
	target.mode, err = field.Find(securityModes, mode, "the levels")
	return target, err
}

// setLogin's errors leave out the line, any word of which may be a password.
func (s *settings) setLogin(line string) error {
	if line == "" || strings.HasPrefix(line, "#") {
		return nil
	}
	name, rest := cutWord(line)
	user, password := cutWord(rest)
	target := s.servers[name]
	switch {
	case target == nil || password == "":
		return errors.New("must be NAME USER PASSWORD, with a name from opcua.servers")
	case target.user != "":
		return fmt.Errorf("%s has a login already", name)
	case target.mode != ua.MessageSecurityModeSignAndEncrypt:
		return fmt.Errorf("a password is only sent encrypted; take %s out of opcua.security", name)
	}
	target.user, target.password = user, password
	return nil
}

func cutWord(text string) (word, rest string) {
	end := strings.IndexAny(text, " \t")
	if end < 0 {
		return text, ""
	}
	return text[:end], strings.TrimSpace(text[end:])
}

func (s *settings) find(name string) (*server, error) {
	return field.Find(s.servers, name, "the names in the setting opcua.servers")
}

func (s *settings) anySecured() bool {
	for _, target := range s.servers {
		if target.isSecured() {
			return true
		}
	}
	return false
}
