// Package cluster elects one host of several to be active, and has the others follow its commits.
//
// All rests on one shared log, which a module keeps, and which takes a message only under the next number:
//
//   - The active host adds one message at a time, and at least one a second. Each renews its lease,
//     counted from before it was sent.
//   - A standby that has read all, and then nothing for longer than a lease, adds a claim. If the log takes
//     that, the standby has every commit, and the next message of the former host has no place.
//
// So no commit depends on a clock. Only the end of what a former host's modules send does.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sighost/sighost/host/internal/state"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/lease"
)

const (
	leaseTime     = 5 * time.Second
	renewInterval = time.Second
	// takeoverTime leaves a second for clocks that run at different rates, and for what is on its way.
	takeoverTime = leaseTime + time.Second
	// callLimit bounds one call to the log.
	callLimit = 2 * time.Second
	// maxPiece is the most that one message carries, so that a slow link does it within callLimit.
	maxPiece = 512 << 10
)

// Options say what a node works with.
type Options struct {
	// Log returns the module that keeps the shared log, or why that is not there.
	Log   func() (pb.ModuleClient, error)
	Store *state.Store
	// Lease is held while this host's modules may act.
	Lease *lease.Lease
	// Host names this one, and ProjectID is what its modules were started with.
	Host, ProjectID string
	// Followed is told of the keys that a commit of another host has changed.
	Followed func(map[state.Key]bool)
	Logger   hclog.Logger
}

// Node is a host's part in a cluster, for one life of its runtime: it stands by, and may then lead.
type Node struct {
	Options
	term    uint64
	settled chan struct{}
	settle  func()

	mu     sync.Mutex
	status Status
}

// Status is what a host knows of its cluster.
type Status struct {
	// Active names the active host. It is empty if there is none, or none is known.
	Active string
	// Leading says that it is this one.
	Leading bool
	// Problem says why this host is neither active nor ready to be.
	Problem string
}

const (
	noActiveHost = "no host of the cluster is active"
	catchingUp   = "this host is catching up with the cluster"
	takingOver   = "this host is taking over"
)

// New returns a node that has yet to stand by.
func New(options Options) *Node {
	options.Host = options.Host[:min(len(options.Host), maxHostName)]
	n := &Node{Options: options, term: rand.Uint64() | 1, settled: make(chan struct{}), status: Status{Problem: catchingUp}}
	n.settle = sync.OnceFunc(func() { close(n.settled) })
	return n
}

// Settled is closed once the host is active, stands by for one that is, or knows why neither.
func (n *Node) Settled() <-chan struct{} { return n.settled }

// Status may be called from any goroutine.
func (n *Node) Status() Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.status.Leading && !n.Lease.Held() {
		return Status{Problem: "this host's lease has run out" + after(": ", n.status.Problem)}
	}
	if n.status.Leading {
		return Status{Active: n.Host, Leading: true}
	}
	return n.status
}

func after(separator, text string) string {
	if text == "" {
		return ""
	}
	return separator + text
}

// update changes the status, and logs a new problem.
func (n *Node) update(change func(*Status)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	before := n.status
	change(&n.status)
	switch now := n.status; {
	case now == before:
	case now.Problem == takingOver:
		n.Logger.Info("taking over")
	case now.Problem != "" && now.Problem != before.Problem:
		n.Logger.Warn(now.Problem)
	case now.Problem == "" && !now.Leading && now.Active != "":
		n.Logger.Info("standing by", "active", now.Active)
	}
}

func (n *Node) message(k kind, number uint64) message {
	m := message{host: n.Host, header: header{Kind: k, Begins: true, Ends: true, Number: number, Term: n.term, Time: time.Now().UnixNano()}}
	copy(m.Project[:], n.ProjectID)
	return m
}

// call makes one call to the log within callLimit, and words its failure for the operator.
func call[Request, Reply any](ctx context.Context, n *Node,
	method func(pb.ModuleClient, context.Context, Request, ...grpc.CallOption) (Reply, error), request Request,
) (reply Reply, err error) {
	client, err := n.Log()
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, callLimit)
		defer cancel()
		reply, err = method(client, ctx, request)
	}
	if status.Code(err) == codes.DeadlineExceeded {
		err = errors.New("its module does not answer")
	}
	if err != nil {
		return reply, fmt.Errorf("the cluster's log cannot be used: %s", status.Convert(err).Message())
	}
	return reply, nil
}
