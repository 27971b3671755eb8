package host_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/sighost/sighost/host"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// A host with a capsule of the program's own, and a service that is made while it runs.
func Example() {
	project, err := os.MkdirTemp("", "project")
	check(err)
	defer os.RemoveAll(project)

	printer := capsule.Type{
		Name: "printer", Inputs: []string{capsule.Default},
		New: func(capsule.Context, capsule.Properties) (capsule.Capsule, error) {
			return capsule.HandlerFunc(func(_ string, v value.Value) { fmt.Println("got", v) }), nil
		},
	}
	ctx := context.Background()
	h := host.New(host.Config{Project: project, Capsules: []capsule.Type{printer}})
	check(h.Start(ctx))
	defer h.Stop()

	_, err = h.Manage().PutConfiguration(ctx, "print", []byte(`{"type": "printer"}`), "")
	check(err)
	_, err = h.Manage().PutService(ctx, "main", []byte(`{"execution": [{"name": "print"}]}`), "")
	check(err)
	_, err = h.Manage().StartService(ctx, "main")
	check(err)

	input := terminal.Ref{Service: "main", Instance: "print", Terminal: capsule.Default}
	check(h.Manage().Inject(ctx, input, value.BatchOf(value.Int(1), value.String("two"))))
	// Output:
	// got 1
	// got "two"
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
