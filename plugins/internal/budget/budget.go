// Package budget holds all the buffers of a module to one amount of memory.
//
// Each buffer has an [Account], in which its owner notes its size. Once the sum is over the limit,
// [Budget.Enforce] shrinks the largest buffers, so a flood does not push out a quiet terminal's signals.
package budget

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sighost/sighost/sdk/module"
)

// DefaultBytes is the limit unless the operator sets one.
const DefaultBytes = 256 << 20

// liveShare is how much of the operator's figure the buffers may fill. Between two collections a large
// heap grows by the rest.
const liveShare = 0.7

// Budget is safe for concurrent use.
type Budget struct {
	limit int // fixed before the module starts
	used  atomic.Int64

	enforcing sync.Mutex

	mu       sync.Mutex
	accounts map[*Account]struct{}
}

// New returns a budget of limit bytes.
func New(limit int) *Budget { return &Budget{limit: limit, accounts: map[*Account]struct{}{}} }

// Declare returns a module's budget, with its setting max_buffer_bytes and its metric buffer_bytes.
func Declare(m *module.Module) *Budget {
	b := New(DefaultBytes)
	memory := DefaultBytes
	module.Setting(m, &memory, "max_buffer_bytes", "Memory for all buffered signals, of which 30% is left to the garbage collector; past it, the largest buffers lose their oldest", module.Positive)
	m.OnConfigure(func() error {
		b.limit = int(liveShare * float64(memory))
		return nil
	})
	m.Gauge("buffer_bytes", "Memory that buffered signals take.", func() float64 { return float64(b.Used()) })
	return b
}

// Limit returns the bytes that all accounts together may have.
func (b *Budget) Limit() int { return b.limit }

// Used returns the sum of the accounts.
func (b *Budget) Used() int { return int(b.used.Load()) }

// Over reports whether more is used than the limit allows.
func (b *Budget) Over() bool { return b.Used() > b.limit }

// Open returns an empty account. shrink must bring the buffer down to maxBytes as far as it can, and
// note the new size. It is called by [Budget.Enforce], perhaps just after the account was closed. If
// it is nil, the account's memory is counted and the others make room for it.
func (b *Budget) Open(shrink func(maxBytes int)) *Account {
	a := &Account{budget: b, shrink: shrink}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[a] = struct{}{}
	return a
}

// Enforce shrinks the largest buffers if the budget is over its limit, and otherwise costs next to
// nothing. Call it after a buffer has grown, holding no lock that a shrink function takes.
func (b *Budget) Enforce() {
	if !b.Over() {
		return
	}
	b.enforcing.Lock()
	defer b.enforcing.Unlock()
	if !b.Over() {
		return
	}
	target := b.limit - b.limit/16 // Below the limit, so that the next signal does not start this again.
	sizes := b.shrinkable()
	for len(sizes) > 0 && b.Over() {
		slices.SortFunc(sizes, func(x, y accountSize) int { return cmp.Compare(y.bytes, x.bytes) })
		level := levelThatFrees(sizes, b.Used()-target)
		willing := sizes[:0]
		for _, s := range sizes {
			if s.bytes > level {
				s.account.shrink(level)
				s.bytes = s.account.Bytes()
			}
			if s.bytes <= level {
				willing = append(willing, s)
			}
		}
		if len(willing) == len(sizes) {
			return
		}
		sizes = willing // They make up for those that could not shrink so far.
	}
}

type accountSize struct {
	account *Account
	bytes   int
}

// shrinkable lists the accounts that can shrink.
func (b *Budget) shrinkable() []accountSize {
	b.mu.Lock()
	sizes := make([]accountSize, 0, len(b.accounts))
	for a := range b.accounts {
		if a.shrink != nil {
			sizes = append(sizes, accountSize{a, a.Bytes()})
		}
	}
	b.mu.Unlock()
	return sizes
}

// levelThatFrees returns the size to which all larger accounts must be cut to free that many bytes.
func levelThatFrees(largestFirst []accountSize, bytes int) int {
	sum := 0
	for i, s := range largestFirst {
		sum += s.bytes
		level := (sum - bytes) / (i + 1)
		if i+1 == len(largestFirst) || level >= largestFirst[i+1].bytes {
			return max(level, 0)
		}
	}
	return 0
}

// Account is one buffer's share of a [Budget]. It is safe for concurrent use, up to Close.
type Account struct {
	budget *Budget
	shrink func(maxBytes int)
	bytes  atomic.Int64
}

// Bytes returns the noted size.
func (a *Account) Bytes() int { return int(a.bytes.Load()) }

// Set notes the buffer's size.
func (a *Account) Set(bytes int) {
	previous := a.bytes.Swap(int64(bytes))
	a.budget.used.Add(int64(bytes) - previous)
}

// Add notes that the buffer has grown, or with a negative number that it has shrunk.
func (a *Account) Add(bytes int) {
	a.bytes.Add(int64(bytes))
	a.budget.used.Add(int64(bytes))
}

// Close gives the account's memory back. After it, the only size that may be noted is 0.
func (a *Account) Close() {
	a.Set(0)
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	delete(a.budget.accounts, a)
}
