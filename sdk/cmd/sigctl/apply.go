package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
)

func newApply(host *hostFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "apply [SERVICE]", Short: "Make the host, or one service, what its files say, without a restart",
		Example: "  sigctl apply --dry-run\n  sigctl apply cold",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: host.complete(serviceNames),
	}
	dryRun := command.Flags().Bool("dry-run", false, "list what would change, and change nothing")
	asJSON := command.Flags().Bool("json", false, "print JSON Lines")
	command.RunE = host.run(func(ctx context.Context, c *client.Client, args []string) error {
		applied, err := apply(ctx, c.Manage(), args, *dryRun)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(applied.Changes...)
		} else {
			printChanges(applied)
		}
		return errors.Join(err, failuresOf(applied))
	})
	return command
}

func apply(ctx context.Context, api manage.Client, services []string, dryRun bool) (manage.Applied, error) {
	if len(services) == 0 {
		return api.Apply(ctx, dryRun)
	}
	return api.ApplyService(ctx, services[0], dryRun)
}

func printChanges(applied manage.Applied) {
	if len(applied.Changes) == 0 {
		fmt.Println("nothing to change")
		return
	}
	for _, change := range applied.Changes {
		fmt.Println(printable(change.String()))
	}
	if applied.DryRun {
		fmt.Fprintln(os.Stderr, "sigctl: this was a dry run; nothing has changed")
	}
}

// failuresOf returns an error for each service that the apply left failed.
func failuresOf(applied manage.Applied) error {
	var failures []error
	for _, change := range applied.Changes {
		if change.Action == manage.ActionFailed {
			failures = append(failures, fmt.Errorf("%s failed: %s", change.Name, change.Detail))
		}
	}
	return errors.Join(failures...)
}
