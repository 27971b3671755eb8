// Package certificate reads a TLS certificate and its key from PEM files, however an editor saved them.
package certificate

import (
	"crypto/tls"
	"fmt"

	"github.com/sighost/sighost/sdk/base/text"
)

// Load reads a certificate chain and its private key. Its errors name the file at fault.
func Load(certFile, keyFile string) (tls.Certificate, error) {
	chain, err := text.ReadFile(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := text.ReadFile(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s and %s are not a PEM certificate and its key: %w", certFile, keyFile, err)
	}
	return pair, nil
}
