// Command embed is a program with the host inside it, and with a capsule of its own that hands the
// program a service's signals.
//
//	go run ./examples/embed examples/embed/project
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

var printer = capsule.Type{
	Name:        "printer",
	Description: "Prints each signal.",
	Inputs:      []string{capsule.Default},
	Properties:  []capsule.Property{capsule.String("label", "What comes before each value.")},
	New: func(_ capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
		return capsule.HandlerFunc(func(_ string, v value.Value) { fmt.Println(p.String("label"), v) }), nil
	},
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: embed PROJECT")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "embed:", err)
		os.Exit(1)
	}
}

func run(project string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	h := host.New(host.Config{Project: project, Capsules: []capsule.Type{printer}, Log: hclog.Default()})
	if err := h.Start(ctx); err != nil {
		return err
	}
	defer h.Stop()

	input := terminal.Ref{Service: "main", Instance: "print", Terminal: capsule.Default}
	if err := h.Manage().Inject(ctx, input, value.BatchOf(value.String("hello"))); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
