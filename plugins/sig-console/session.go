package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
)

const (
	// inputMark follows the name of an input.
	inputMark    = ":in"
	maxTerminals = 256
)

// session is what the page must know even where mgmt_http is disabled. It asks for it every second.
type session struct {
	Role access.Role `json:"role"`
	Name string      `json:"name,omitempty"`
	// Patterns limit what the caller may see. The page forgets all that it has seen when they change.
	Patterns []string `json:"patterns,omitempty"`
	// Time is the host's clock in Unix milliseconds, by which charts scroll.
	Time    int64           `json:"time"`
	Modules []sessionModule `json:"modules"`
	// Terminals has each that was asked about, under the name that was given.
	Terminals map[string]standing `json:"terminals"`
}

type sessionModule struct {
	Name  string       `json:"name"`
	State manage.State `json:"state"`
}

// standing says whether a terminal can have signals. A subscription cannot tell: it outlasts its terminal.
type standing struct {
	Problem string `json:"problem,omitempty"`
	// Alarm says that the alarm list knows the state of its keys.
	Alarm bool `json:"alarm,omitempty"`
	// Fields are those that the alarm judges.
	Fields []string `json:"fields,omitempty"`
}

func describeSession(ctx context.Context, host manage.Client, query url.Values) (session, error) {
	names := query["terminal"]
	if len(names) > maxTerminals {
		return session{}, fault.New(fault.BadRequest, "a page can watch %d terminals, and this one has %d", maxTerminals, len(names))
	}
	modules, err := host.Modules(ctx)
	if err != nil {
		return session{}, err
	}
	caller := access.CallerOf(ctx)
	answer := session{Role: caller.Role, Name: caller.Name, Patterns: caller.Patterns.Strings(), Terminals: map[string]standing{}}
	for _, m := range modules {
		answer.Modules = append(answer.Modules, sessionModule{m.Name, m.State})
	}
	services := map[string]manage.Service{}
	for _, name := range names {
		answer.Terminals[name], err = standingOf(ctx, host, services, name)
		if err != nil {
			return session{}, err
		}
	}
	answer.Time = time.Now().UnixMilli()
	return answer, nil
}

// standingOf adds the service that it reads to services.
func standingOf(ctx context.Context, host manage.Client, services map[string]manage.Service, name string) (standing, error) {
	path, isInput := strings.CutSuffix(name, inputMark)
	ref, err := terminal.Parse(path)
	if err != nil || ref.IsPattern() {
		return problem("%.200q is not one SERVICE/INSTANCE[/TERMINAL]", path), nil //nolint:nilerr // The name is at fault, not the request.
	}
	if access.CallerOf(ctx).RequireTerminal(ref) != nil {
		return problem("this token may not watch it"), nil //nolint:nilerr // The other terminals are still answered.
	}
	service, known := services[ref.Service]
	if !known {
		service, err = host.Service(ctx, ref.Service)
	}
	if errors.Is(err, fault.NotFound) {
		return problem("there is no service %s", ref.Service), nil
	}
	services[ref.Service] = service
	return standingIn(service, ref, isInput), err
}

func standingIn(service manage.Service, ref terminal.Ref, isInput bool) standing {
	position := slices.IndexFunc(service.Instances, func(node manage.Node) bool { return node.Name == ref.Instance })
	if position < 0 {
		return problem("the service %s has no instance %s", ref.Service, ref.Instance)
	}
	node := service.Instances[position]
	kind, terminals := "output", node.Outputs
	if isInput {
		kind, terminals = "input", node.Inputs
	}
	named := slices.DeleteFunc(slices.Clone(terminals), func(name string) bool { return name == terminal.Default })
	switch {
	case len(terminals) == 0:
		return problem("%s has no %s", ref.Instance, kind)
	case !slices.Contains(terminals, ref.Terminal) && ref.Terminal == terminal.Default:
		return problem("name an %s of %s: %s", kind, ref.Instance, strings.Join(named, ", "))
	case !slices.Contains(terminals, ref.Terminal):
		return problem("%s has no %s %s", ref.Instance, kind, ref.Terminal)
	case service.State == manage.Failed:
		return problem("the service %s has failed", ref.Service)
	case service.State != manage.Running:
		return problem("the service %s is %s", ref.Service, service.State)
	case node.Alarm != nil && !isInput && ref.Terminal == terminal.Default:
		return standing{Alarm: true, Fields: node.Alarm.Fields}
	default:
		return standing{}
	}
}

func problem(format string, args ...any) standing {
	return standing{Problem: fmt.Sprintf(format, args...)}
}
