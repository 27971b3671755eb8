package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
)

func newGraph(host *hostFlags) *cobra.Command {
	return &cobra.Command{
		Use: "graph [SERVICE...]", Short: "Print services, by default all, as a Mermaid flowchart",
		ValidArgsFunction: host.complete(serviceNames), RunE: host.run(printGraph),
	}
}

func printGraph(ctx context.Context, c *client.Client, names []string) (err error) {
	if len(names) == 0 {
		names, err = serviceNames(ctx, c.Manage(), "")
		if err != nil {
			return err
		}
	}
	var subgraphs strings.Builder
	for i, name := range names {
		service, err := c.Manage().Service(ctx, name)
		if err != nil {
			return err
		}
		writeSubgraph(&subgraphs, fmt.Sprintf("s%d", i), service)
	}
	_, err = fmt.Print("flowchart LR\n", subgraphs.String())
	return err
}

// writeSubgraph numbers the nodes, since a name such as "end" would be a keyword.
func writeSubgraph(w *strings.Builder, id string, service manage.Service) {
	fmt.Fprintf(w, "  subgraph %s[\"%s\"]\n", id, printable(service.Name))
	nodes := map[string]string{}
	for i, node := range service.Instances {
		nodes[node.Name] = fmt.Sprintf("%s_%d", id, i)
		fmt.Fprintf(w, "    %s[\"%s<br>(%s)\"]\n", nodes[node.Name], printable(node.Name), printable(node.Type))
	}
	for _, link := range service.Links {
		fmt.Fprintf(w, "    %s -->%s %s\n", nodes[link.From.Instance], printable(linkLabel(link)), nodes[link.To.Instance])
	}
	w.WriteString("  end\n")
}

// linkLabel names the terminals that are not the default.
func linkLabel(link terminal.Link) string {
	var words []string
	if link.From.Terminal != terminal.Default {
		words = append(words, link.From.Terminal)
	}
	if link.To.Terminal != terminal.Default {
		words = append(words, "to "+link.To.Terminal)
	}
	if len(words) == 0 {
		return ""
	}
	return `|"` + strings.Join(words, " ") + `"|`
}
