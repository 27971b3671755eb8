package main

import (
	"context"
	"net/http"
	"strings"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
)

const (
	protocolHeader = "Sec-Websocket-Protocol"
	bearerProtocol = "sig.bearer."
)

// identity is a caller, as the server knows it.
type identity struct {
	access.Caller
	header string // Caller.String()

	// These are nil without a token. valid ends when the token is revoked.
	valid  context.Context
	revoke context.CancelFunc
}

func newIdentity(caller access.Caller) *identity {
	return &identity{Caller: caller, header: caller.String()}
}

// The callers that have no token.
var (
	anonymous   = newIdentity(access.Caller{Role: access.Public})
	localReader = newIdentity(access.Caller{Role: access.Read})
	localAdmin  = newIdentity(access.Caller{Role: access.Admin})
)

var (
	errNoToken    = fault.New(fault.Unauthorized, "this needs a token; send it as Authorization: Bearer TOKEN")
	errWrongToken = fault.New(fault.Unauthorized, "the token is not valid")
	errRevoked    = fault.New(fault.Unauthorized, "the token has been revoked")
)

// identify returns who is calling: with an error, the anonymous caller, whom only public routes serve.
// A token among the subprotocols counts for an upgrade only, since caches tell callers apart by Authorization.
func (s *server) identify(r *http.Request, upgrade bool) (*identity, error) {
	if s.tokenFile == "" {
		if s.insecureNoAuth || s.isLocalAdmin(r) {
			return localAdmin, nil
		}
		return localReader, nil
	}
	var token string
	if scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		token = strings.TrimSpace(rest)
	} else if upgrade {
		token, _ = splitProtocols(r.Header)
	}
	if token == "" {
		return anonymous, errNoToken
	}
	if who := s.tokens.find(token); who != nil {
		return who, nil
	}
	return anonymous, errWrongToken
}

func (who *identity) require(role access.Role) error {
	err := who.Require(role)
	if err != nil && who == localReader {
		return fault.New(fault.Forbidden, "this needs the role %s; without --token-file, a request through a proxy, "+
			"from another machine's page, to another name than localhost, or from another user than the host's or root has only read", role)
	}
	return err
}

// splitProtocols parts the token, if there is one, from the other subprotocols on offer.
func splitProtocols(header http.Header) (token string, others []string) {
	for _, line := range header[protocolHeader] {
		for protocol := range strings.SplitSeq(line, ",") {
			protocol = strings.TrimSpace(protocol)
			if offered, isToken := strings.CutPrefix(protocol, bearerProtocol); isToken {
				token = offered
			} else if protocol != "" {
				others = append(others, protocol)
			}
		}
	}
	return token, others
}
