package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/base/wake"
)

const (
	// patience is how long a mail that some recipients have got is tried again for the others. Meanwhile it holds up later ones.
	patience = 10 * time.Minute
	// maxRest is the longest wait between two tries. Servers lock out whoever tries a wrong password too often.
	maxRest   = time.Minute
	quitLimit = time.Second
)

// sender belongs to the sink's sending goroutine.
type sender struct {
	*out
	// partial has the mails that are done with for only some recipients, by their ids.
	partial      map[string]*progress
	failingSince time.Time // zero while all is well
	lastReason   string
}

type progress struct {
	waiting []*mail.Address
	// delivered is when the first recipient got it; zero if none has.
	delivered time.Time
}

// finalError is why a mail is given up.
type finalError struct{ error }

// deferredError is why some recipient has yet to get a mail. The session can go on.
type deferredError struct{ error }

func (s *sender) send(ctx context.Context, items []sink.Item) []error {
	// One that has expired is not offered again.
	maps.DeleteFunc(s.partial, func(id string, _ *progress) bool {
		return !slices.ContainsFunc(items, func(item sink.Item) bool { return item.ID == id })
	})
	outcomes, trouble := s.sendAll(ctx, items)
	if ctx.Err() == nil {
		s.report(ctx, trouble)
	}
	return outcomes
}

func (s *sender) sendAll(ctx context.Context, items []sink.Item) (outcomes []error, trouble error) {
	c, err := s.server.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer c.close()
	for _, item := range items {
		c.extend(stepLimit)
		err := s.sendOne(c, item)
		_, final := errors.AsType[finalError](err)
		_, deferred := errors.AsType[deferredError](err)
		switch {
		case err == nil || final:
			delete(s.partial, item.ID)
			outcomes = append(outcomes, s.worded(err))
		case deferred:
			outcomes, trouble = append(outcomes, sink.ErrRetry), err
		default:
			return outcomes, err
		}
	}
	c.extend(quitLimit)
	_ = c.Quit() // Each mail has had its answer.
	return outcomes, trouble
}

func (s *sender) sendOne(c *session, item sink.Item) error {
	if !item.Expires.IsZero() && time.Now().After(item.Expires) {
		return finalError{errors.New("it was not reached before expire had passed")}
	}
	p := s.partial[item.ID]
	if p == nil {
		p = &progress{waiting: s.to}
	}
	composed, err := s.compose(item)
	if err != nil {
		return finalError{err}
	}
	if err := c.Reset(); err != nil {
		return err
	}
	if err := c.Mail(envelope(s.server.sender)); err != nil {
		return fmt.Errorf("the sender %s: %w", s.server.sender.Address, err)
	}
	answers, err := offer(c, p.waiting)
	if err != nil {
		return err
	}
	if answers.accepted > 0 {
		if err := writeMail(c, composed); err != nil {
			return err
		}
		if p.delivered.IsZero() {
			p.delivered = time.Now()
		}
	}
	p.waiting = answers.waiting
	s.partial[item.ID] = p
	return s.settle(p, answers)
}

// settle counts each recipient that is given up as a failure, unless the whole mail is.
func (s *sender) settle(p *progress, answers recipientAnswers) error {
	if len(p.waiting) == 0 && p.delivered.IsZero() {
		return finalError{errors.Join(answers.refused...)}
	}
	if !p.delivered.IsZero() && time.Since(p.delivered) > patience {
		answers.refused, answers.deferred = slices.Concat(answers.refused, answers.deferred), nil
	}
	for _, refusal := range answers.refused {
		s.ctx.Reject(s.worded(refusal))
	}
	if len(answers.deferred) > 0 {
		return deferredError{answers.deferred[0]}
	}
	return nil
}

// recipientAnswers is what the server has said to RCPT.
type recipientAnswers struct {
	accepted          int
	refused, deferred []error
	waiting           []*mail.Address // those that were deferred
}

func offer(c *session, recipients []*mail.Address) (answers recipientAnswers, err error) {
	for _, recipient := range recipients {
		err := c.Rcpt(envelope(recipient))
		reply, answered := errors.AsType[*textproto.Error](err)
		switch {
		case err == nil:
			answers.accepted++
		case !answered:
			return answers, err
		case refusesRecipient(reply):
			answers.refused = append(answers.refused, fmt.Errorf("the recipient %s: %w", recipient.Address, err))
		default:
			answers.deferred = append(answers.deferred, fmt.Errorf("the recipient %s: %w", recipient.Address, err))
			answers.waiting = append(answers.waiting, recipient)
		}
	}
	return answers, nil
}

// wantsLogin knows the codes of RFC 4954.
func wantsLogin(reply *textproto.Error) bool {
	return slices.Contains([]int{530, 534, 535, 538}, reply.Code)
}

// refusesRecipient tells a bad address from a server that would take no mail of ours, which our settings can mend.
// In RFC 3463, 5.1 is the address, 5.2 the mailbox and 5.7 the server's policy. Not every server sends those.
func refusesRecipient(reply *textproto.Error) bool {
	text := strings.ToLower(reply.Msg)
	switch {
	case reply.Code/100 != 5 || wantsLogin(reply) || strings.HasPrefix(text, "5.7."):
		return false
	case strings.HasPrefix(text, "5.1.") || strings.HasPrefix(text, "5.2."):
		return true
	default:
		return !strings.Contains(text, "relay") && !strings.Contains(text, "authenticat")
	}
}

func writeMail(c *session, composed []byte) error {
	w, err := c.Data()
	if err == nil {
		_, err = w.Write(composed)
	}
	if err == nil {
		err = w.Close()
	}
	if reply, answered := errors.AsType[*textproto.Error](err); answered && reply.Code/100 == 5 && !wantsLogin(reply) {
		return finalError{fmt.Errorf("the mail: %w", err)}
	}
	return err
}

// worded names the server, on one line.
func (s *sender) worded(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the mail server %s: %.500s", s.server.address, strings.Join(strings.Fields(err.Error()), " "))
}

// report shows trouble in the host's health, and then rests for a tenth of the time that it has lasted.
func (s *sender) report(ctx context.Context, trouble error) {
	trouble = s.worded(trouble)
	s.ctx.SetProblem(trouble)
	if trouble == nil {
		s.failingSince, s.lastReason = time.Time{}, ""
		return
	}
	if s.failingSince.IsZero() {
		s.failingSince = time.Now()
	}
	if trouble.Error() != s.lastReason {
		s.lastReason = trouble.Error()
		s.ctx.Reject(trouble)
	}
	wake.Sleep(ctx, min(time.Since(s.failingSince)/10, maxRest), nil)
}
