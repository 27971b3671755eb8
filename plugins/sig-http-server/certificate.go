package main

import (
	"fmt"

	"github.com/sighost/sighost/plugins/internal/certificate"
)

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
