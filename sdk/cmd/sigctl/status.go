package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
)

func newStatus(host *hostFlags) *cobra.Command {
	command := &cobra.Command{Use: "status", Short: "Say whether the host is doing its job, and exit with 1 if not", Args: cobra.NoArgs}
	asJSON := command.Flags().Bool("json", false, "print the host's answer as JSON")
	command.RunE = host.run(func(ctx context.Context, c *client.Client, _ []string) error {
		health, err := c.Manage().Health(ctx)
		switch {
		case err != nil:
		case *asJSON:
			err = printJSON(health)
		default:
			err = printHealth(health)
		}
		switch {
		case err != nil || health.Ready:
			return err
		case len(health.Problems) == 0:
			return errors.New("the host is not doing its job; give a token that may read to see why")
		default:
			return errors.New("the host is not doing its job")
		}
	})
	return command
}

func printHealth(health manage.Health) error {
	if health.Ready {
		fmt.Println("ready")
	}
	for _, note := range health.Notes {
		fmt.Println("note:", printable(note))
	}
	if len(health.Problems) == 0 {
		return nil
	}
	rows := table{{"WHERE", "PROBLEM"}}
	for _, problem := range health.Problems {
		where := cmp.Or(path.Join(problem.Service, problem.Instance), "host")
		if problem.Module != "" {
			where = "module " + problem.Module
		}
		rows = append(rows, []any{where, problem.Reason})
	}
	return rows.print()
}
