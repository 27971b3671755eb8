package main

import (
	"errors"
	"net"
	"net/mail"
	"net/textproto"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/capsule"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scripted is a server that says what mailpit cannot be made to. It has no TLS.
type scripted struct {
	mu sync.Mutex
	// refusals has the reply to each line that begins with its key. The end of a mail is ".".
	refusals map[string]string
	// taken has, for each mail, the RCPT lines that were accepted.
	taken []string
}

func (s *scripted) refuse(refusals map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals = refusals
}

func (s *scripted) reply(line string, recipients *string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for start, refusal := range s.refusals {
		if strings.HasPrefix(line, start) {
			return refusal
		}
	}
	switch verb, rest, _ := strings.Cut(line, " "); verb {
	case "MAIL":
		*recipients = ""
	case "RCPT":
		*recipients += strings.TrimPrefix(rest, "TO:")
	case "DATA":
		return "354 go on"
	case ".":
		s.taken = append(s.taken, *recipients)
	case "QUIT":
		return "221 bye"
	}
	return "250 ok"
}

func (s *scripted) serve(conn net.Conn) {
	defer conn.Close()
	text := textproto.NewConn(conn)
	var recipients, line string
	for reply := "220 hello"; text.PrintfLine("%s", reply) == nil; reply = s.reply(line, &recipients) {
		var err error
		if strings.HasPrefix(reply, "354") {
			line = "."
			_, err = text.ReadDotBytes()
		} else {
			line, err = text.ReadLine()
		}
		if err != nil {
			return
		}
	}
}

// reports is the part of a context that a sender uses.
type reports struct {
	capsule.Context
	problem  error
	failures []error
}

func (r *reports) SetProblem(problem error) { r.problem = problem }
func (r *reports) Reject(reason error)      { r.failures = append(r.failures, reason) }

func newSender(t *testing.T, to ...string) (*sender, *scripted, *reports) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	script, said := new(scripted), new(reports)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			script.serve(conn)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	o := &out{ctx: said, server: &server{url: "smtp://" + listener.Addr().String(), from: "plant@example.com"}}
	if err := o.server.complete(); err != nil {
		t.Fatal(err)
	}
	for _, address := range to {
		o.to = append(o.to, &mail.Address{Address: address})
	}
	return &sender{out: o, partial: map[string]*progress{}}, script, said
}

var oneMail = []sink.Item{{ID: "1", Address: "subject", Body: []byte("body")}}

func kept(outcomes []error) bool { return len(outcomes) == 0 || errors.Is(outcomes[0], sink.ErrRetry) }

func TestOnlyARefusalOfTheMailOrOfItsAddressGivesItUp(t *testing.T) {
	for refusal, givenUp := range map[[2]string]bool{
		{".", "554 5.6.0 looks like spam"}:                                true,
		{"RCPT", "550 no such user"}:                                      true,
		{"RCPT", "550 5.1.1 User unknown in relay recipient table"}:       true,
		{"RCPT", "552 5.2.2 mailbox full"}:                                true,
		{".", "451 4.3.0 try later"}:                                      false,
		{"DATA", "530 5.7.0 Authentication required"}:                     false,
		{"MAIL", "553 sender not owned by user"}:                          false,
		{"RCPT", "554 5.7.1 Relay access denied"}:                         false,
		{"RCPT", "550 relay not permitted"}:                               false,
		{"RCPT", "550 SMTP AUTHentication is required on this port, too"}: false,
		{"RCPT", "450 greylisted"}:                                        false,
	} {
		s, script, said := newSender(t, "a@example.com")
		script.refuse(map[string]string{refusal[0]: refusal[1]})
		outcomes := s.send(t.Context(), oneMail)
		if kept(outcomes) == givenUp || (said.problem == nil) != givenUp || (givenUp && outcomes[0] == nil) {
			t.Errorf("%s gave %v, and the problem %v", refusal, outcomes, said.problem)
		}
	}
}

func TestARecipientWhoIsPutOffGetsItLaterAndNobodyTwice(t *testing.T) {
	s, script, said := newSender(t, "a@example.com", "b@example.com")
	greylisted := map[string]string{"RCPT TO:<b@": "450 greylisted"}
	script.refuse(greylisted)
	for range 2 {
		if outcomes := s.send(t.Context(), oneMail); !kept(outcomes) || said.problem == nil {
			t.Fatalf("it gave %v, and the problem %v", outcomes, said.problem)
		}
	}
	script.refuse(nil)
	outcomes := s.send(t.Context(), oneMail)
	script.refuse(greylisted)
	if got := strings.Join(script.taken, " "); outcomes[0] != nil || said.problem != nil || got != "<a@example.com> <b@example.com>" {
		t.Errorf("it gave %v and the problem %v, and went to %s", outcomes, said.problem, got)
	}

	s.send(t.Context(), oneMail)
	s.partial["1"].delivered = time.Now().Add(-patience - time.Second)
	said.failures = nil
	if outcomes := s.send(t.Context(), oneMail); outcomes[0] != nil || len(said.failures) != 1 {
		t.Errorf("once its patience had ended it gave %v, and the failures %v", outcomes, said.failures)
	}
}

// farAway is a connection in memory that claims to lead to another machine.
type farAway struct{ net.Conn }

func (farAway) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 25} }

func TestWithoutTLSItSendsToAnotherMachineOnlyIfAllowed(t *testing.T) {
	for _, allowed := range []bool{false, true} {
		s := &server{url: "smtp://mail.example.com", allowPlain: allowed}
		if err := s.complete(); err != nil {
			t.Fatal(err)
		}
		near, far := net.Pipe()
		var serving sync.WaitGroup
		serving.Go(func() { new(scripted).serve(far) })
		err := s.logIn(&session{conn: farAway{near}})
		near.Close()
		serving.Wait()
		if (err == nil) != allowed || (err != nil && !strings.Contains(err.Error(), "mail.allow_plain")) {
			t.Errorf("allowed is %v, and it gave %v", allowed, err)
		}
	}
}

func TestWrongSettingsAreNamedWithoutThePassword(t *testing.T) {
	for want, s := range map[string]*server{
		"must be smtp://":           {url: "mail.example.com:25"},
		"must not hold credentials": {url: "smtps://me:hunter2@mail.example.com"},
		"set both":                  {url: "smtp://mail.example.com", password: "hunter2"},
		"mail.from":                 {url: "smtp://mail.example.com", from: "a@example.com\r\nBcc: b@example.com"},
		"mail.ca_file":              {url: "smtp://mail.example.com", caFile: "missing.pem"},
	} {
		if err := s.complete(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
