package main

import (
	"context"
	"fmt"
	"os"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/sighost/sighost/host/internal/supervisor"
)

// describe prints what a binary says of itself, as the JSON form of the protocol's Description.
func describe(ctx context.Context, binary string) error {
	description, gaps, err := supervisor.Inspect(ctx, binary)
	if err != nil {
		return err
	}
	if gaps != "" {
		fmt.Fprintln(os.Stderr, "sighost: the sandbox is incomplete:", gaps)
	}
	fmt.Println(protojson.MarshalOptions{Multiline: true, UseProtoNames: true}.Format(description))
	return nil
}
