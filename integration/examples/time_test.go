package examples_test

import (
	"testing"

	"github.com/sighost/sighost/sdk/moduletest"
)

func TestThePageOnTime(t *testing.T) {
	t.Parallel()
	wantTestsToPass(t, moduletest.WriteProject(t, "", filesOf(t, "docs/time.md")))
}
