package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/x/wire"
)

// ParseRole reads a role and its patterns, parted by spaces or commas. Empty is "read".
func ParseRole(text string) (access.Caller, error) {
	words := strings.Fields(strings.ReplaceAll(text, ",", " "))
	if len(words) == 0 {
		return access.Caller{Role: access.Read}, nil
	}
	role, err := access.ParseGrant(words)
	if err != nil {
		return role, fmt.Errorf("the role %.80q: %w", text, err)
	}
	return role, nil
}

func formatRole(role access.Caller) string {
	return strings.Join(append([]string{string(role.Role)}, role.Patterns.Strings()...), " ")
}

// grantedRole is the operator's word, or else a bundled module's own.
func (u *setup) grantedRole() (access.Caller, error) {
	if u.spec.Role == "" && u.bundled() {
		return ParseRole(u.GetRole())
	}
	return ParseRole(u.spec.Role)
}

// bundled goes by where the binary is, since any binary can declare any name.
func (u *setup) bundled() bool {
	path := u.binary.Path()
	target, _ := filepath.EvalSymlinks(path)
	return slices.ContainsFunc(u.options.BundledDirs, func(dir string) bool {
		return SameFile(dir, filepath.Dir(path)) || target != "" && SameFile(dir, filepath.Dir(target))
	})
}

// SameFile reports whether two paths lead to one file that exists.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// limit returns what a caller may do through a module that has the role: only what both may.
func limit(caller, role access.Caller) access.Caller {
	if role.Require(caller.Role) != nil {
		caller.Role = role.Role
	}
	switch {
	case len(role.Patterns) == 0:
	case len(caller.Patterns) == 0:
		caller.Patterns = role.Patterns
	default:
		caller.Patterns = caller.Patterns.Intersect(role.Patterns)
		if len(caller.Patterns) == 0 {
			caller.Role = access.Public // A reader without patterns would see everything.
		}
	}
	return caller
}

// explainRefusal tells the operator which key to change, if a call was forbidden.
func (u *setup) explainRefusal(err error) error {
	if !errors.Is(err, fault.Forbidden) {
		return err
	}
	return fault.New(fault.Forbidden, `%v; the module %s is held to %q by the key "role" of its entry in the host's configuration`,
		err, u.GetName(), formatRole(u.role))
}

// limitedWatch holds the watches of a module to the patterns of its role.
type limitedWatch struct {
	pb.Host_WatchServer
	setup *setup
}

func (w limitedWatch) Recv() (*pb.WatchRequest, error) {
	request, err := w.Host_WatchServer.Recv()
	if err != nil || request.GetOpen() == nil {
		return request, err
	}
	caller, err := wire.DecodeCaller(request.GetOpen().GetCaller())
	if err == nil { // Or the taps refuse it, as unreadable.
		request.Open.Caller = limit(caller, w.setup.role).String()
	}
	return request, nil
}

func (w limitedWatch) Send(events *pb.WatchEvents) error {
	for _, event := range events.GetEvents() {
		if event.GetError() != nil {
			event.Error = wire.EncodeError(w.setup.explainRefusal(wire.DecodeError(event.GetError())))
		}
	}
	return w.Host_WatchServer.Send(events)
}
