package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/client"
)

func newReset(host *hostFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "reset SERVICE[/INSTANCE]", Short: "Drop what a service or an instance remembers, or one key of it",
		Example: "  sigctl reset cold --key freezer-7\n  sigctl reset cold/warm",
		Args:    cobra.MatchAll(needs("a SERVICE or SERVICE/INSTANCE"), cobra.MaximumNArgs(1)), ValidArgsFunction: host.complete(instancePaths),
	}
	key := command.Flags().String("key", "", "drop only this `KEY`")
	command.RunE = host.run(func(ctx context.Context, c *client.Client, args []string) error {
		service, instance, hasInstance := strings.Cut(args[0], "/")
		if hasInstance && instance == "" {
			return usageError("%.200q is not SERVICE or SERVICE/INSTANCE", args[0])
		}
		if !command.Flags().Changed("key") { // An empty --key, as from an unset variable, must not mean all.
			key = nil
		}
		reset, err := c.Manage().ResetState(ctx, service, instance, key)
		for _, name := range reset.Instances {
			fmt.Println(printable(service + "/" + name + ": reset"))
		}
		if err == nil && len(reset.Instances) == 0 {
			fmt.Println(printable(args[0] + " holds no state"))
		}
		return err
	})
	return command
}
