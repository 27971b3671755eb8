package alarms

import (
	"cmp"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

// sees reports whether a caller may watch an alarm's output or, without an instance, anything of the service.
func sees(caller access.Caller, service, instance string) bool {
	switch {
	case len(caller.Patterns) == 0:
		return true
	case instance == "":
		return caller.Patterns.MatchService(service)
	default:
		return caller.Patterns.Match(terminal.Ref{Service: service, Instance: instance, Terminal: capsule.Default})
	}
}

// requireCover refuses a shelf that would mute an alarm which the caller may not see.
func requireCover(caller access.Caller, service, instance string) error {
	instance = cmp.Or(instance, "*")
	if !sees(caller, service, instance) {
		return fault.New(fault.Forbidden, "the token does not cover %.200q", service+"/"+instance)
	}
	return nil
}

// nameOf says who has done something. A token without a name stands for its role.
func nameOf(caller access.Caller) string { return cmp.Or(caller.Name, string(caller.Role)) }
