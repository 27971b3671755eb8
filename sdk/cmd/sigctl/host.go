package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/client"
)

// hostFlags say which host to talk to, and as whom.
type hostFlags struct {
	address, token, authority string
}

func newHostFlags(root *cobra.Command) *hostFlags {
	h, flags := new(hostFlags), root.PersistentFlags()
	// The environment is read later, so that --help shows no token.
	flags.StringVarP(&h.address, "addr", "a", "", "the host's `ADDRESS`: PORT, HOST:PORT or a URL (default $SIG_ADDR, or "+client.DefaultAddress+")")
	flags.StringVar(&h.token, "token", "", "the `TOKEN`, or @FILE to read it from (default $SIG_TOKEN)")
	flags.StringVar(&h.authority, "ca", "", "trust the PEM certificates in `FILE` for https (default $SIG_CA)")
	_ = root.MarkPersistentFlagFilename("ca") // The flag exists.
	return h
}

// action is a command's work on a host.
type action func(ctx context.Context, c *client.Client, args []string) error

// run adapts an action to cobra.
func (h *hostFlags) run(act action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		c, err := h.connect()
		if err != nil {
			return usageError("%v", err)
		}
		defer c.Close()
		return act(command.Context(), c, args)
	}
}

func (h *hostFlags) connect() (*client.Client, error) {
	token, err := readToken(cmp.Or(h.token, os.Getenv("SIG_TOKEN")))
	if err != nil {
		return nil, err
	}
	options := client.Options{Token: token, OnRetry: func(cause error, wait time.Duration) {
		fmt.Fprintf(os.Stderr, "sigctl: %s; trying again in %v\n", printable(cause.Error()), wait.Round(10*time.Millisecond))
	}}
	if path := cmp.Or(h.authority, os.Getenv("SIG_CA")); path != "" {
		certificates, err := text.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read the certificates: %w", err)
		}
		options.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !options.TLS.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("%s holds no PEM certificate", path)
		}
	}
	return client.New(cmp.Or(h.address, os.Getenv("SIG_ADDR"), client.DefaultAddress), options)
}

// readToken takes the first word of a file that is not in a comment, so a host's token file will do.
func readToken(given string) (string, error) {
	path, inFile := strings.CutPrefix(given, "@")
	if !inFile {
		return strings.TrimSpace(given), nil
	}
	content, err := text.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the token: %w", err)
	}
	for line := range strings.Lines(string(content)) {
		if words := strings.Fields(line); len(words) > 0 && !strings.HasPrefix(words[0], "#") {
			return words[0], nil
		}
	}
	return "", fmt.Errorf("%s holds no token", path)
}

func unreachableHint(err error) string {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return "Name the certificate to trust in SIG_CA or with --ca."
	}
	return "Is sighost running there, with -m? Give its address in SIG_ADDR or with --addr."
}
