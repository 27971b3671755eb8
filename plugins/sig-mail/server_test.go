package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestOneUnreadableAuthorityDoesNotCostABundleTheRest(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		t.Fatal(err)
	}
	good := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	unreadable := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der[:len(der)/2]})
	s := &server{url: "smtp://127.0.0.1", caFile: filepath.Join(t.TempDir(), "bundle.pem")}
	if err := os.WriteFile(s.caFile, slices.Concat(unreadable, good), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := s.complete(); err != nil {
		t.Fatal(err)
	}
	want := x509.NewCertPool()
	want.AppendCertsFromPEM(good)
	if !s.tls.RootCAs.Equal(want) {
		t.Error("the readable authority is not the one that is trusted")
	}
}
