package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
)

func newState(host *hostFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "state SERVICE/INSTANCE", Short: "Show what an instance remembers, or replace it",
		Example: "  sigctl state cold/warm\n  sigctl state cold/warm --key freezer-7\n  sigctl state plant/hours --key pump-2 --set 1250",
		Args:    cobra.MatchAll(needs("a SERVICE/INSTANCE"), cobra.MaximumNArgs(1)), ValidArgsFunction: host.complete(instancePaths),
	}
	key := command.Flags().String("key", "", "only this `KEY`")
	set := command.Flags().String("set", "", "replace the state by this `JSON`, in the form in which it is shown")
	asJSON := command.Flags().Bool("json", false, "print the host's answer as JSON")
	command.RunE = host.run(func(ctx context.Context, c *client.Client, args []string) error {
		service, instance, _ := strings.Cut(args[0], "/")
		if instance == "" || strings.Contains(instance, "/") {
			return usageError("%.200q is not SERVICE/INSTANCE", args[0])
		}
		if command.Flags().Changed("set") {
			var which *string
			if command.Flags().Changed("key") {
				which = key
			}
			if _, err := c.Manage().SetState(ctx, service, instance, which, []byte(*set)); err != nil {
				return err
			}
		}
		state, err := c.Manage().InstanceState(ctx, service, instance, *key)
		if err != nil {
			return err
		}
		if state.Truncated {
			fmt.Fprintf(os.Stderr, "sigctl: the state is too large to show whole (%d of %d keys); ask for one with --key\n", len(state.Keys), state.KeyCount)
		}
		if *asJSON {
			return printJSON(state)
		}
		return printState(state)
	})
	return command
}

func printState(state manage.InstanceState) error {
	var rows table
	if state.State != nil {
		rows = append(rows, []any{string(state.State)})
	}
	rows = append(rows, stateRows("KEY", state.Keys)...)
	rows = append(rows, stateRows("PART", state.Parts)...)
	if len(rows) == 0 {
		fmt.Fprintf(os.Stderr, "sigctl: %s holds no state\n", printable(state.Service+"/"+state.Instance))
	}
	return rows.print()
}

func stateRows(heading string, states map[string]json.RawMessage) table {
	if len(states) == 0 {
		return nil
	}
	rows := table{{heading, "STATE"}}
	for _, name := range slices.Sorted(maps.Keys(states)) {
		rows = append(rows, []any{name, string(states[name])})
	}
	return rows
}
