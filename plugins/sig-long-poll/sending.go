package main

import (
	"github.com/sighost/sighost/plugins/internal/budget"
	"github.com/sighost/sighost/sdk/fault"
)

// maxSmallBody is what the HTTP server takes at once, even if its client does not read.
const maxSmallBody = 32 << 10

var errTooManySlowClients = fault.New(fault.Unavailable, "slow clients are holding half of long_poll.max_buffer_bytes; try again")

// sending counts the large messages that are being written, each once. A slow client keeps its message
// in memory also after the buffer has let go of it.
type sending struct {
	memory  *budget.Budget
	account *budget.Account
}

func newSending(memory *budget.Budget) *sending {
	return &sending{memory: memory, account: memory.Open(nil)}
}

// begin refuses a further message once half the budget is taken. Call end also after a refusal.
func (s *sending) begin(m *message) error {
	if len(m.body) <= maxSmallBody {
		return nil
	}
	senders := m.senders.Add(1)
	if senders > 1 {
		return nil
	}
	others := s.account.Bytes()
	s.account.Add(m.memory())
	if others > 0 && others+m.memory() > s.memory.Limit()/2 {
		return errTooManySlowClients
	}
	s.memory.Enforce()
	return nil
}

func (s *sending) end(m *message) {
	if len(m.body) <= maxSmallBody {
		return
	}
	senders := m.senders.Add(-1)
	if senders == 0 {
		s.account.Add(-m.memory())
	}
}
