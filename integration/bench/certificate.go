package main

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/sighost/sighost/integration/internal/selfsigned"
)

// certificateFile holds the certificate and its key, in the stage's folder.
const certificateFile = "server.pem"

// writeCertificate makes a certificate for loopback, which the stage's clients then trust.
func (s *stage) writeCertificate() error {
	certificate, key := selfsigned.New()
	s.trust = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	s.trust.RootCAs.AppendCertsFromPEM([]byte(certificate))
	return s.write(map[string]string{certificateFile: certificate + key})
}
