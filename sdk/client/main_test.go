package client_test

import (
	"flag"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// address is that of a host which runs examples/counter with long polling. The integration tests
// start one, and run the examples against it.
var address = os.Getenv("SIGHOST_EXAMPLE_ADDR")

func TestMain(m *testing.M) {
	if address == "" {
		testing.Init()
		_ = flag.Set("test.skip", "^Example")
	}
	goleak.VerifyTestMain(m)
}
