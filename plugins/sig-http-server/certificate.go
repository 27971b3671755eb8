package main

import (
	"crypto/tls"
	"fmt"

	"github.com/sighost/sighost/sdk/x/text"
)

// loadCertificate reads the pair of files, if there is one. After an error nothing has changed.
func (s *server) loadCertificate() error {
	if s.tlsCert == "" {
		return nil
	}
	chain, err := text.ReadFile(s.tlsCert)
	if err != nil {
		return fmt.Errorf("--tls-cert: %w", err)
	}
	key, err := text.ReadFile(s.tlsKey)
	if err != nil {
		return fmt.Errorf("--tls-key: %w", err)
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return fmt.Errorf("--tls-cert %s and --tls-key %s are not a PEM certificate and its key: %w", s.tlsCert, s.tlsKey, err)
	}
	s.certificate.Store(&certificate)
	return nil
}
