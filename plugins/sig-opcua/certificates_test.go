package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAServerWithANegativeSerialNumberCanBeTrusted(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	serial := []byte{0x71, 2, 3, 4, 5, 6, 7, 8}
	template := &x509.Certificate{SerialNumber: new(big.Int).SetBytes(serial)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	der[bytes.Index(der, serial)] |= 0x80 // Go makes no such certificate.

	c := &certificates{trustPath: t.TempDir()}
	if err := c.verify("line", der); err == nil || !strings.Contains(err.Error(), "is not in opcua.trust") {
		t.Errorf("before it was trusted: %v", err)
	}
	if err := os.WriteFile(filepath.Join(c.trustPath, "line.der"), der, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := c.verify("line", der); err != nil {
		t.Error(err)
	}
}
