package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
)

func newModules(host *hostFlags) *cobra.Command {
	command := &cobra.Command{Use: "modules", Short: "List the modules with their health, or change one", Args: cobra.NoArgs}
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
	verb := func(name, short string, change stateChange) *cobra.Command {
		return &cobra.Command{
			Use: name + " MODULE...", Short: short, Args: needs("a MODULE"),
			ValidArgsFunction: host.complete(moduleNames), RunE: host.run(change.each),
		}
	}
	command.AddCommand(
		verb("restart", "Start modules again, from their entries and binaries on disk", manage.Client.RestartModule),
		verb("stop", "Stop modules", manage.Client.StopModule),
		verb("start", "Start stopped modules as they last ran", startModule),
		newInstall(), newUninstall())
	return command
}

// startModule counts a module that the host has to go on trying as failed.
func startModule(api manage.Client, ctx context.Context, name string) (manage.StateChange, error) { //nolint:revive // It has the shape of a method expression.
	change, err := api.StartModule(ctx, name)
	if change.Error != "" {
		change.State = manage.Failed
	}
	return change, err
}

func printModules(modules []manage.Module) error {
	rows := table{{"MODULE", "VERSION", "STATE", "PID", "RESTARTS", "MEMORY", "CPU", "ROLE", "SANDBOX", "STATUS"}}
	for _, m := range modules {
		memory, cpu := fmt.Sprintf("%.1fMiB", float64(m.MemoryBytes)/(1<<20)), fmt.Sprintf("%.1fs", m.CPUSeconds)
		rows = append(rows, []any{m.Name, m.Version, m.State, m.PID, m.Restarts, memory, cpu, m.Role, sandboxState(m), m.Status})
	}
	if err := rows.print(); err != nil {
		return err
	}
	for _, m := range modules {
		if m.SandboxGaps != "" {
			fmt.Printf("\n%s\n", printable(m.Name+"'s sandbox is incomplete: "+m.SandboxGaps))
		}
		if m.LastError != "" {
			fmt.Printf("\n%s\n", printableLines(m.Name+" last went down: "+m.LastError))
		}
	}
	return nil
}

func sandboxState(m manage.Module) string {
	switch {
	case !m.Sandboxed:
		return "no"
	case m.SandboxGaps != "":
		return "partly"
	default:
		return "yes"
	}
}
