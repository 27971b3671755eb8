package flow_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/flow"
	"github.com/sighost/sighost/sdk/value"
)

// A capsule that keeps a running total, wired to one that prints.
func Example() {
	total := capsule.Type{
		Name:    "total",
		Inputs:  []string{capsule.Default},
		Outputs: []string{capsule.Default},
		New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
			out, sum := ctx.Output(capsule.Default), 0.0
			return capsule.HandlerFunc(func(_ string, v value.Value) {
				if number, ok := v.AsNumber(); ok {
					sum += number
					out.Emit(value.Double(sum))
				}
			}), nil
		},
	}
	printer := capsule.Type{
		Name:   "printer",
		Inputs: []string{capsule.Default},
		New: func(capsule.Context, capsule.Properties) (capsule.Capsule, error) {
			return capsule.HandlerFunc(func(_ string, v value.Value) { fmt.Println(v) }), nil
		},
	}

	sum := flow.End{Instance: "sum", Terminal: capsule.Default}
	g, err := flow.New(flow.Spec{
		Nodes: []flow.Node{{Name: "sum", Type: total}, {Name: "show", Type: printer}},
		Links: []flow.Link{{From: sum, To: flow.End{Instance: "show", Terminal: capsule.Default}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := g.Start(context.Background()); err != nil {
		log.Fatal(err)
	}
	if err := g.Inject(context.Background(), sum, value.BatchOf(value.Int(2), value.Double(0.5))); err != nil {
		log.Fatal(err)
	}
	g.Stop(5 * time.Second)
	// Output:
	// 2.0
	// 2.5
}
