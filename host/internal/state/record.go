package state

import (
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// Key names the parts and the queue of one instance. An empty Instance stands for the service itself,
// and a Service that begins with @ for something of the host's.
type Key struct{ Service, Instance, Lineage string }

// KeyOf returns the key of a node.
func KeyOf(service string, node flow.Node) Key { return Key{service, node.Name, node.Lineage()} }

// Record is changes that count whole or not at all.
type Record struct {
	// Urgent says that somebody waits for the commit.
	Urgent bool

	ops       []op
	size      int
	committed []func()
}

// The numbers of the kinds are in the file.
type opKind byte

const (
	opPut      opKind = 1 // change parts
	opAppend   opKind = 2 // add an entry to the queue
	opTrim     opKind = 3 // drop the queue up to an offset
	opDrop     opKind = 4 // forget the parts and the queue
	opRoster   opKind = 5 // name a service's instances
	opSetAside opKind = 6 // say since when no instance has had the key
	opKeep     opKind = 7 // in memory only: whether a service reaches the disk
)

// op has the fields that its kind needs.
type op struct {
	kind    opKind
	key     Key
	parts   []capsule.Part
	entry   Entry
	offset  uint64
	time    int64 // Unix milliseconds
	members []member
	keep    bool
}

// member is an instance of a service as it last ran.
type member struct{ name, lineage, identity, formerName string }

// Empty reports whether the record changes nothing.
func (r *Record) Empty() bool { return len(r.ops) == 0 }

// Awaited reports whether anybody is to be told of its commit.
func (r *Record) Awaited() bool { return len(r.committed) > 0 }

// Put changes parts. The store keeps the slice.
func (r *Record) Put(key Key, parts []capsule.Part) {
	if len(parts) == 0 {
		return
	}
	r.ops = append(r.ops, op{kind: opPut, key: key, parts: parts})
	for _, part := range parts {
		r.size += partSize(part.Name, part.Value)
	}
}

// Append adds signals to the key's queue. The store keeps the batch.
func (r *Record) Append(key Key, label string, signals value.Batch) {
	entry := Entry{Label: label, Signals: signals}
	r.ops = append(r.ops, op{kind: opAppend, key: key, entry: entry})
	r.size += entry.Size()
}

// Trim drops what the key's queue has up to that offset.
func (r *Record) Trim(key Key, offset uint64) {
	r.ops = append(r.ops, op{kind: opTrim, key: key, offset: offset})
}

// Drop forgets the key's parts and queue.
func (r *Record) Drop(key Key) { r.ops = append(r.ops, op{kind: opDrop, key: key}) }

// Roster says which instances a service has from now on; none if it is gone. One that was renamed takes
// its parts and its queue along. What belongs to none is set aside, until it returns or [AsideTime] has passed.
func (r *Record) Roster(service string, nodes []flow.Node, renamed map[string]string) {
	formerNames := map[string]string{}
	for former, name := range renamed {
		formerNames[name] = former
	}
	members := make([]member, len(nodes))
	for i, node := range nodes {
		members[i] = member{node.Name, node.Lineage(), node.Identity(), formerNames[node.Name]}
	}
	r.ops = append(r.ops, op{kind: opRoster, key: Key{Service: service}, members: members, time: time.Now().UnixMilli()})
}

// Keep says whether a service's keys reach the disk, as they do at first. If not, it loses its parts.
func (r *Record) Keep(service string, keep bool) {
	r.ops = append(r.ops, op{kind: opKeep, key: Key{Service: service}, keep: keep})
}

// OnCommit has fn called once the record is committed. It must not block.
func (r *Record) OnCommit(fn func()) { r.committed = append(r.committed, fn) }
