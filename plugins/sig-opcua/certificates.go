package main

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gopcua/opcua/uapolicy"

	"github.com/sighost/sighost/plugins/internal/certificate"
	"github.com/sighost/sighost/sdk/base/durable"
	"github.com/sighost/sighost/sdk/module"
)

// certificates holds the module's own certificate, and knows which servers' it trusts. It does not
// change once the module has started.
type certificates struct {
	trustPath, certFile, keyFile string

	stateDir string
	own      []byte // DER
	key      *rsa.PrivateKey
}

func (c *certificates) configure() error {
	if _, err := c.trusted(); err != nil {
		return err
	}
	if (c.certFile == "") != (c.keyFile == "") {
		return errors.New("set both opcua.cert_file and opcua.key_file, or neither")
	}
	if c.certFile == "" {
		return nil
	}
	return c.load(c.certFile, c.keyFile)
}

// start takes up the certificate in the state folder, or makes it, unless the settings name one.
func (c *certificates) start(m *module.Module) error {
	c.stateDir = m.StateDir()
	if c.own != nil {
		return nil
	}
	if c.stateDir == "" {
		return errors.New("there is no state folder to keep a client certificate in; set opcua.cert_file and opcua.key_file")
	}
	private, public := filepath.Join(c.stateDir, "private.pem"), filepath.Join(c.stateDir, "client.der")
	_, err := os.Stat(private)
	if errors.Is(err, fs.ErrNotExist) {
		err = createIdentity(private, m.ProjectID())
	}
	if err != nil {
		return err
	}
	if err := c.load(private, private); err != nil {
		return err
	}
	m.Log().Info("servers must trust this client certificate", "file", public)
	return os.WriteFile(public, c.own, 0o644)
}

func (c *certificates) load(certFile, keyFile string) error {
	pair, err := certificate.Load(certFile, keyFile)
	if err != nil {
		return err
	}
	key, isRSA := pair.PrivateKey.(*rsa.PrivateKey)
	if !isRSA || len(pair.Leaf.URIs) == 0 {
		return fmt.Errorf("%s: a client certificate of OPC UA needs an RSA key, and a URI as its subjectAltName", certFile)
	}
	c.own, c.key = pair.Certificate[0], key
	return nil
}

// createIdentity writes a self-signed application certificate and its key to one file.
func createIdentity(path, projectID string) error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: applicationName, Organization: []string{applicationName}},
		URIs:      []*url.URL{{Scheme: "urn", Opaque: applicationName + ":" + projectID}},
		NotBefore: time.Unix(0, 0), // A controller's clock is often unset.
		NotAfter:  time.Now().AddDate(20, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageContentCommitment | x509.KeyUsageKeyEncipherment |
			x509.KeyUsageDataEncipherment | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return err
	}
	text := slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	return durable.WriteFile(path, text, 0o600)
}

// trusted reads the servers' certificates. It does so each time, so that one can be added without a restart.
func (c *certificates) trusted() ([]*x509.Certificate, error) {
	if c.trustPath == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(c.trustPath)
	if err != nil {
		all, err := certificate.ReadAll(c.trustPath)
		if err != nil {
			return nil, fmt.Errorf("opcua.trust: %w", err)
		}
		return all, nil
	}
	var all []*x509.Certificate
	for _, entry := range entries {
		found, _ := certificate.ReadAll(filepath.Join(c.trustPath, entry.Name())) // A folder may hold other things too.
		all = append(all, found...)
	}
	return all, nil
}

// verify refuses a server's certificate unless it is one of the trusted ones itself. It leaves a
// refused one in the state folder, where the operator can look at it.
func (c *certificates) verify(serverName string, chain []byte) error {
	offered, err := uapolicy.ParseCertificate(chain)
	if err != nil {
		return fmt.Errorf("the server's certificate cannot be read: %w", err)
	}
	trusted, err := c.trusted()
	if err != nil || slices.ContainsFunc(trusted, offered.Equal) {
		return err
	}
	refusal := fmt.Errorf("the server's certificate, of %.100q with the SHA-256 %x, is not in opcua.trust", offered.Subject.CommonName, sha256.Sum256(offered.Raw))
	if c.stateDir == "" {
		return refusal
	}
	kept := filepath.Join(c.stateDir, "rejected-"+serverName+".der")
	err = os.WriteFile(kept, offered.Raw, 0o644)
	if err != nil {
		return refusal
	}
	return fmt.Errorf("%w; if it is the right one, copy it there from %s", refusal, kept)
}
