package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
)

const completionTimeout = 2 * time.Second

// lister asks the host for the names that could complete a word.
type lister func(ctx context.Context, api manage.Client, word string) ([]string, error)

// complete offers live names, and none if the host does not answer.
func (h *hostFlags) complete(list lister) cobra.CompletionFunc {
	return func(command *cobra.Command, given []string, word string) ([]string, cobra.ShellCompDirective) {
		directive := cobra.ShellCompDirectiveNoFileComp
		c, err := h.connect()
		if err != nil {
			return nil, directive
		}
		defer c.Close()
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		names, _ := list(ctx, c.Manage(), word)
		names = slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, word) || slices.Contains(given, name) || printable(name) != name
		})
		if len(names) > 0 && strings.HasSuffix(names[0], "/") {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		return names, directive
	}
}

func serviceNames(ctx context.Context, api manage.Client, _ string) (names []string, err error) {
	services, err := api.Services(ctx)
	for _, service := range services {
		names = append(names, service.Name)
	}
	return names, err
}

func moduleNames(ctx context.Context, api manage.Client, _ string) ([]string, error) {
	system, err := api.System(ctx)
	return system.Modules, err
}

// terminalPaths completes the terminals of one direction. dir is read at that time, after the flags.
func terminalPaths(dir *terminal.Dir) lister {
	return pathsWithin(func(service string, node manage.Node) (paths []string) {
		for _, name := range side(node, *dir) {
			paths = append(paths, shortPath(terminal.Ref{Service: service, Instance: node.Name, Terminal: name}))
		}
		return paths
	})
}

var instancePaths = pathsWithin(func(service string, node manage.Node) []string { return []string{service + "/" + node.Name} })

// pathsWithin lists services up to the first slash, and then the paths of that service's instances.
func pathsWithin(pathsOf func(service string, node manage.Node) []string) lister {
	return func(ctx context.Context, api manage.Client, word string) (paths []string, err error) {
		name, _, chosen := strings.Cut(word, "/")
		if !chosen {
			paths, err = serviceNames(ctx, api, word)
			for i := range paths {
				paths[i] += "/"
			}
			return paths, err
		}
		service, err := api.Service(ctx, name)
		for _, node := range service.Instances {
			paths = append(paths, pathsOf(name, node)...)
		}
		return paths, err
	}
}
