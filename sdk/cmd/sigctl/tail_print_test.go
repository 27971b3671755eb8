package main

import (
	"testing"

	"github.com/sighost/sighost/sdk/client"
)

func TestAnEstimateIsNeverPrintedAsAnExactCount(t *testing.T) {
	gap := &client.Event{Gap: client.Lost, Count: 3, Inexact: true, Reason: client.TooCostly}
	for want, format := range map[string]lineFormat{
		`{"terminal":"s/i/t","gap":"lost","count":3,"exact":false}`:                                             jsonLine,
		"------------  s/i/t  an unknown number of signals (perhaps 3) lost: the condition takes too much work": textLines(0, false),
	} {
		if got := string(format(nil, "s/i/t", gap)); got != want+"\n" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
