package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
)

func newModules(host *hostFlags) *cobra.Command {
	command := &cobra.Command{Use: "modules", Short: "List the modules with their health, or restart one", Args: cobra.NoArgs}
	asJSON := command.Flags().Bool("json", false, "print JSON Lines")
	command.RunE = host.run(func(ctx context.Context, c *client.Client, _ []string) error {
		modules, err := c.Manage().Modules(ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(modules...)
		}
		return printModules(modules)
	})
	command.AddCommand(&cobra.Command{
		Use: "restart MODULE...", Short: "Start modules again from their binaries on disk", Args: needs("a MODULE"),
		ValidArgsFunction: host.complete(moduleNames), RunE: host.run(stateChange(manage.Client.RestartModule).each),
	})
	return command
}

func printModules(modules []manage.Module) error {
	rows := table{{"MODULE", "VERSION", "STATE", "PID", "RESTARTS", "STATUS"}}
	for _, m := range modules {
		rows = append(rows, []any{m.Name, m.Version, m.State, m.PID, m.Restarts, m.Status})
	}
	if err := rows.print(); err != nil {
		return err
	}
	for _, m := range modules {
		if m.LastError != "" {
			fmt.Printf("\n%s\n", printableLines(m.Name+" last went down: "+m.LastError))
		}
	}
	return nil
}
