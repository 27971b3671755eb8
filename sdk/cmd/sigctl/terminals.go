package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
)

// parsePath reads SERVICE/INSTANCE[/TERMINAL], and leaves a terminal that is not given empty.
func parsePath(path string, dir terminal.Dir) (terminal.Ref, error) {
	ref, err := terminal.Parse(path)
	if err != nil {
		return ref, usageError("%v", err)
	}
	if strings.Count(path, "/") == 1 {
		ref.Terminal = ""
	}
	return ref.With(dir), nil
}

// parsePattern reads SERVICE/INSTANCE[/TERMINAL] with * for a part, and takes a terminal that is left out as *.
func parsePattern(path string) (terminal.Ref, error) {
	if strings.Count(path, "/") == 1 {
		path += "/*"
	}
	patterns, err := terminal.ParsePatterns([]string{path})
	if err != nil {
		return terminal.Ref{}, usageError("%v", err)
	}
	return patterns[0], nil
}

// terminalsOf asks the host for the inputs or outputs of ref's instance. There is at least one.
func terminalsOf(ctx context.Context, api manage.Client, ref terminal.Ref) ([]string, error) {
	service, err := api.Service(ctx, ref.Service)
	if err != nil {
		return nil, fmt.Errorf("cannot list the %sputs of %s/%s: %w", ref.Dir, ref.Service, ref.Instance, err)
	}
	var instances []string
	for _, node := range service.Instances {
		instances = append(instances, node.Name)
		if node.Name != ref.Instance {
			continue
		}
		if names := side(node, ref.Dir); len(names) > 0 {
			return names, nil
		}
		return nil, fault.New(fault.NotFound, "%s/%s, a %s, has no %sput", ref.Service, node.Name, node.Type, ref.Dir)
	}
	return nil, fault.New(fault.NotFound, "the service %s has no instance %q; it has: %.500s", ref.Service, ref.Instance, strings.Join(instances, ", "))
}

func side(node manage.Node, dir terminal.Dir) []string {
	if dir == terminal.In {
		return node.Inputs
	}
	return node.Outputs
}

// shortPath leaves the default terminal out.
func shortPath(ref terminal.Ref) string { return shortName(ref.String()) }

func listTerminals(names []string) string {
	if len(names) == 0 {
		return "-"
	}
	return strings.ReplaceAll(strings.Join(names, ", "), terminal.Default, "(default)")
}
