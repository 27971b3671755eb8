package certificate

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"

	"github.com/sighost/sighost/sdk/base/text"
)

// ReadAll returns the certificates in a PEM or DER file. It is an error if there is none.
func ReadAll(path string) ([]*x509.Certificate, error) {
	data, err := text.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var der []byte
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			der = append(der, block.Bytes...)
		}
	}
	if der == nil {
		der = data
	}
	all, err := x509.ParseCertificates(der)
	if err != nil || len(all) == 0 {
		return nil, fmt.Errorf("%s holds no certificate, as PEM or DER", path)
	}
	return all, nil
}

// Authorities returns those in a PEM file. It passes over any that it cannot read, as a system's bundle may have some.
func Authorities(path string) (*x509.CertPool, error) {
	data, err := text.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	found := pool.AppendCertsFromPEM(data)
	if !found {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}
