package manage_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestKillsInAStreamOfEdits(t *testing.T) {
	t.Parallel()
	killDuringEdits(t, 5)
}

func TestSoakKillsInAStreamOfEdits(t *testing.T) {
	if !rig.Long() {
		t.Skip("the long form")
	}
	killDuringEdits(t, 200)
}

// Edit number n sets the ticker's interval to n if n is odd, and else renames it to Tn. So the
// project shows how many edits it holds.
func nameAfter(edits int) string  { return fmt.Sprintf("T%d", edits-edits%2) }
func intervalAfter(edits int) int { return edits - (edits+1)%2 }

func edit(a api, n int) (rig.Response, error) {
	url := a.URL + "/configurations/" + nameAfter(n-1)
	if n%2 == 1 {
		return rig.Try(http.MethodPatch, url, fmt.Sprintf(`{"attr_value":{"interval_ms":%d}}`, n))
	}
	return rig.Try(http.MethodPost, url+"/rename", fmt.Sprintf(`{"name":%q}`, nameAfter(n)))
}

const users = 8

func killDuringEdits(t *testing.T, rounds int) {
	project := files{"configurations/T0.cfg": `{"type":"ticker","attr_value":{"interval_ms":1}}`}
	for i := range users {
		project[fmt.Sprintf("services/s%d.cfg", i)] = `{"execution":[{"name":"T0"}]}`
	}
	dir, random := moduletest.WriteProject(t, "", project), rand.New(rand.NewPCG(1, 2))
	acknowledged, interrupted := 1, 0
	for range rounds {
		a := startIn(t, dir)
		acknowledged = editsHeld(a, acknowledged)
		// The kill falls anywhere in the two edits after these, however fast the machine is.
		began := time.Now()
		for range 2 {
			acknowledged++
			response, err := edit(a, acknowledged)
			must(t, err)
			response.Want(t, http.StatusOK)
		}
		time.AfterFunc(time.Duration(random.Float64()*float64(time.Since(began))), func() { _ = syscall.Kill(a.PID(), syscall.SIGKILL) })
		for {
			if response, err := edit(a, acknowledged+1); err != nil || response.Status != http.StatusOK {
				break
			}
			acknowledged++
		}
		wantEqual(t, a.Wait(), -1)
		if len(a.onDisk()) != users+1 {
			interrupted++
		}
	}
	editsHeld(startIn(t, dir), acknowledged)
	t.Logf("%d edits; %d of %d kills fell inside a save", acknowledged, interrupted, rounds)
}

// editsHeld checks that the project holds every acknowledged edit, and all or nothing of the next.
func editsHeld(a api, acknowledged int) int {
	a.t.Helper()
	list := rig.Decode[manage.Configurations](a.t, a.ok("GET /configurations", "")).Configurations
	if disk := a.onDisk(); len(list) != 1 || len(disk) != users+1 {
		a.t.Fatalf("the project holds %v", disk)
	}
	held := rig.Decode[manage.Configuration](a.t, a.ok("GET /configurations/"+list[0].Name, ""))
	wantEqual(a.t, len(held.UsedBy), users)
	i := slices.IndexFunc([]int{acknowledged, acknowledged + 1}, func(edits int) bool {
		return held.Name == nameAfter(edits) && strings.Contains(string(held.Config), fmt.Sprintf(":%d}", intervalAfter(edits)))
	})
	if i < 0 {
		a.t.Fatalf("after %d acknowledged edits the project holds %s: %s", acknowledged, held.Name, held.Config)
	}
	return acknowledged + i
}
