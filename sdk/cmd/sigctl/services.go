package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
)

func newServices(host *hostFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "services [SERVICE]", Short: "List the services, or the instances and terminals of one",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: host.complete(serviceNames),
	}
	asJSON := command.Flags().Bool("json", false, "print JSON Lines")
	command.RunE = host.run(func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) == 1 {
			return showService(ctx, c.Manage(), args[0], *asJSON)
		}
		return listServices(ctx, c.Manage(), *asJSON)
	})
	return command
}

func listServices(ctx context.Context, api manage.Client, asJSON bool) error {
	services, err := api.Services(ctx)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(services...)
	}
	rows := table{{"SERVICE", "STATE", "INSTANCES", "FAILURES", "NOTE"}}
	for _, summary := range services {
		service := manage.Service{Dirty: summary.Dirty}
		if summary.State == manage.Failed {
			service, err = api.Service(ctx, summary.Name)
			if err != nil {
				return err
			}
		}
		notes := append(notesOn(service), backlogNotes(summary.Backlog, summary.BacklogAgeMs)...)
		rows = append(rows, []any{summary.Name, summary.State, summary.Instances, summary.Failed, strings.Join(notes, "; ")})
	}
	return rows.print()
}

func notesOn(service manage.Service) (notes []string) {
	if service.Error != "" {
		notes = append(notes, service.Error)
	}
	if service.Dirty {
		notes = append(notes, "edited since it started; use sigctl apply")
	}
	if service.Discarded > 0 {
		notes = append(notes, signalCount(service.Discarded)+" discarded")
	}
	return notes
}

func backlogNotes(signals uint64, ageMs int64) []string {
	if signals == 0 {
		return nil
	}
	age := (time.Duration(ageMs) * time.Millisecond).Round(time.Second)
	return []string{fmt.Sprintf("a backlog of %s, the oldest for %v", signalCount(signals), age)}
}

func showService(ctx context.Context, api manage.Client, name string, asJSON bool) error {
	service, err := api.Service(ctx, name)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(service)
	}
	fmt.Printf("%s\n\n", printable(strings.Join(append([]string{name + ": " + string(service.State)}, notesOn(service)...), "; ")))
	rows := table{{"INSTANCE", "TYPE", "INPUTS", "OUTPUTS", "FAILURES"}}
	for _, node := range service.Instances {
		rows = append(rows, []any{node.Name, node.Type, listTerminals(node.Inputs), listTerminals(node.Outputs), failuresAt(node)})
	}
	err = rows.print()
	for _, node := range service.Instances {
		var notes []string
		if node.Backlog != nil {
			notes = backlogNotes(*node.Backlog, *node.BacklogAgeMs)
		}
		if node.RefusedKeys > 0 {
			notes = append(notes, "refused the keys of "+signalCount(node.RefusedKeys))
		}
		for _, note := range notes {
			fmt.Printf("%s has %s\n", node.Name, note)
		}
	}
	return err
}

func failuresAt(node manage.Node) string {
	last := node.LastFailure
	if last == nil {
		return fmt.Sprint(node.Failed)
	}
	age := max(time.Since(time.UnixMilli(last.T)), 0).Round(time.Second)
	return fmt.Sprintf("%d, the last %v ago: %s", node.Failed, age, last.Reason)
}

// stateChange is a method of manage.Client that starts or stops something.
type stateChange func(manage.Client, context.Context, string) (manage.StateChange, error)

func newLifecycleCommands(host *hostFlags) []*cobra.Command {
	command := func(verb, short string, change stateChange) *cobra.Command {
		return &cobra.Command{
			Use: verb + " SERVICE...", Short: short, Args: needs("a SERVICE"),
			ValidArgsFunction: host.complete(serviceNames), RunE: host.run(change.each),
		}
	}
	return []*cobra.Command{
		command("start", "Start services", manage.Client.StartService),
		command("stop", "Stop services", manage.Client.StopService),
		command("restart", "Restart services, with their stored graphs", manage.Client.RestartService),
	}
}

// each goes on past a name that is refused, so that one mistake does not leave the rest undone.
func (change stateChange) each(ctx context.Context, c *client.Client, names []string) error {
	var failures []error
	for _, name := range names {
		changed, err := change(c.Manage(), ctx, name)
		switch {
		case errors.Is(err, client.ErrUnreachable):
			return errors.Join(append(failures, err)...)
		case err != nil:
			failures = append(failures, err)
		case changed.State == manage.Failed:
			failures = append(failures, fmt.Errorf("%s failed: %s", name, changed.Error))
		default:
			fmt.Println(printable(name + ": " + string(changed.State)))
		}
	}
	return errors.Join(failures...)
}

// needs is cobra.MinimumNArgs(1), with a message that says what is missing.
func needs(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("%s needs %s", command.Name(), what)
		}
		return nil
	}
}
