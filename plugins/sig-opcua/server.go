package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gopcua/opcua"
	"github.com/gopcua/opcua/ua"
)

const (
	applicationName = "sighost"
	// requestTimeout is how long a server may take for a request, and for all that opens a session.
	requestTimeout = 10 * time.Second
	// closeWait is how long it may take to confirm the end of a session.
	closeWait = 500 * time.Millisecond
	// sessionTimeout is how soon a server frees the session of a process that has died. Controllers have few.
	sessionTimeout = time.Minute
)

// policies are those that sign and encrypt, the best first. The standard has withdrawn the older ones.
var policies = []string{ua.SecurityPolicyURIAes256Sha256RsaPss, ua.SecurityPolicyURIAes128Sha256RsaOaep, ua.SecurityPolicyURIBasic256Sha256}

// server is an entry of the settings.
type server struct {
	name, address  string
	mode           ua.MessageSecurityMode
	user, password string
	certificates   *certificates
}

func (s *server) isSecured() bool { return s.mode != ua.MessageSecurityModeNone }

// session is a connection that is used until its first fault. The library's own recovery stays off: it
// can retry for ever, and does not tell what was missed.
type session struct {
	client *opcua.Client
	// life ends with the connection.
	life context.Context
	end  context.CancelCauseFunc
}

var (
	errLost     = errors.New("the connection was lost")
	errNoAnswer = errors.New("the server does not answer")
)

// open returns a session, which ends with ctx at the latest. The caller closes it.
func (s *server) open(ctx context.Context) (*session, error) {
	opening, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	offered, err := opcua.GetEndpoints(opening, s.address)
	if err != nil {
		return nil, explain(err)
	}
	options, err := s.securityOptions(offered)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancelCause(ctx)
	client, err := opcua.NewClient(s.address, append(options,
		opcua.ApplicationName(applicationName), opcua.SessionName(applicationName), opcua.SessionTimeout(sessionTimeout),
		opcua.AutoReconnect(false), opcua.RequestTimeout(sessionTimeout), // Each call has a deadline of its own.
		opcua.StateChangedFunc(func(state opcua.ConnState) {
			if state == opcua.Disconnected {
				end(errLost)
			}
		}))...)
	if err == nil {
		err = client.Connect(opening)
	}
	if err != nil {
		end(err)
		return nil, s.explainRefusal(err)
	}
	return &session{client: client, life: life, end: end}, nil
}

// securityOptions takes nothing on trust from the offer, which anybody on the network could have made.
func (s *server) securityOptions(offered []*ua.EndpointDescription) ([]opcua.Option, error) {
	endpoint, err := s.chooseEndpoint(offered)
	if err != nil {
		return nil, err
	}
	var options []opcua.Option
	if s.isSecured() {
		if err := s.certificates.verify(s.name, endpoint.ServerCertificate); err != nil {
			return nil, err
		}
		options = append(options, opcua.Certificate(s.certificates.own), opcua.PrivateKey(s.certificates.key))
	}
	login, tokenType := opcua.AuthAnonymous(), ua.UserTokenTypeAnonymous
	if s.user != "" {
		login, tokenType = opcua.AuthUsername(s.user, s.password), ua.UserTokenTypeUserName
	}
	taken := slices.ContainsFunc(endpoint.UserIdentityTokens, func(t *ua.UserTokenPolicy) bool { return t.TokenType == tokenType })
	switch {
	case !taken && s.user == "":
		return nil, errors.New("the server wants a login; give it one in opcua.logins")
	case !taken:
		return nil, errors.New("the server takes no passwords; take it out of opcua.logins")
	}
	return append(options, login, opcua.SecurityFromEndpoint(endpoint, tokenType)), nil
}

func (s *server) chooseEndpoint(offered []*ua.EndpointDescription) (*ua.EndpointDescription, error) {
	wanted := policies
	if !s.isSecured() {
		wanted = []string{ua.SecurityPolicyURINone}
	}
	for _, policy := range wanted {
		for _, endpoint := range offered {
			if endpoint.SecurityPolicyURI == policy && endpoint.SecurityMode == s.mode {
				return endpoint, nil
			}
		}
	}
	var offers []string
	for _, endpoint := range offered {
		policy := strings.TrimPrefix(path.Base(endpoint.SecurityPolicyURI), "SecurityPolicy#")
		offers = append(offers, fmt.Sprintf("%s with %.32s", modeName(endpoint.SecurityMode), policy))
	}
	return nil, fmt.Errorf("the server does not offer %s with a current policy, only: %.300s; see opcua.security", modeName(s.mode), strings.Join(offers, ", "))
}

func modeName(mode ua.MessageSecurityMode) string {
	return strings.TrimPrefix(mode.String(), "MessageSecurityMode")
}

// explainRefusal adds the likely cure to the failure of a server that has just answered an open request.
func (s *server) explainRefusal(err error) error {
	aboutLogin := errors.Is(err, ua.StatusBadUserAccessDenied) || errors.Is(err, ua.StatusBadIdentityTokenRejected) ||
		errors.Is(err, ua.StatusBadIdentityTokenInvalid)
	switch {
	case aboutLogin:
		return fmt.Errorf("the server refused the login (%w); see opcua.logins", explain(err))
	case s.isSecured():
		return fmt.Errorf("no session (%w); check that the server trusts the client certificate", explain(err))
	}
	return fmt.Errorf("no session (%w)", explain(err))
}

// explain puts the library's errors in plain words.
func explain(err error) error {
	code, isStatus := errors.AsType[ua.StatusCode](err)
	switch {
	case isStatus:
		return errors.New(statusName(code))
	case errors.Is(err, context.DeadlineExceeded):
		return errNoAnswer
	case errors.Is(err, io.EOF):
		return errLost
	}
	return err
}

// call sends a request, and waits at most that long for an answer of the type Response.
func call[Response ua.Response](s *session, wait time.Duration, request ua.Request) (Response, error) {
	ctx, cancel := context.WithTimeout(s.life, wait)
	defer cancel()
	var response Response
	err := s.client.Send(ctx, request, func(answer ua.Response) error {
		var fits bool
		response, fits = answer.(Response)
		if !fits {
			return fmt.Errorf("the server answered with a %T", answer)
		}
		return nil
	})
	if errors.Is(err, context.Canceled) {
		err = context.Cause(s.life)
	}
	return response, explain(err)
}

func (s *session) close() {
	s.end(nil)
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	s.client.Close(ctx)
}

// refreshNamespaces reads the server's list again. It may grow while the server runs.
func (s *session) refreshNamespaces() error {
	ctx, cancel := context.WithTimeout(s.life, requestTimeout)
	defer cancel()
	return explain(s.client.UpdateNamespaces(ctx))
}
