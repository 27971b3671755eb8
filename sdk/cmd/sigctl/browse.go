package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/client"
)

func newBrowse(host *hostFlags) *cobra.Command {
	command := &cobra.Command{
		Use: "browse SERVER [NODE]", Short: "List the nodes of an OPC UA server",
		Example: "  sigctl browse line\n  sigctl browse line 'ns=2;s=Filler'",
		Args:    cobra.MatchAll(needs("a SERVER from the setting opcua.servers"), cobra.MaximumNArgs(2)),
	}
	command.RunE = host.run(func(ctx context.Context, c *client.Client, args []string) error {
		parent := ""
		if len(args) == 2 {
			parent = args[1]
		}
		list, err := c.Nodes(ctx, args[0], parent)
		if err != nil {
			return err
		}
		if list.Truncated {
			fmt.Fprintf(os.Stderr, "sigctl: only the first %d nodes are shown\n", len(list.Nodes))
		}
		rows := table{{"NAME", "ID", "CLASS", "VALUE"}}
		for _, node := range list.Nodes {
			rows = append(rows, []any{node.Name, node.ID, node.Class, node.Value})
		}
		return rows.print()
	})
	return command
}
