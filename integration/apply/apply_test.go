package apply_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func filtering(limit int) string {
	return fmt.Sprintf("capsules:\n  in: {type: relay}\n  big: {type: filter, from: in, condition: input > %d}\n", limit)
}

func wantChanges(t *testing.T, applied manage.Applied, err error, want ...string) {
	t.Helper()
	must(t, err)
	var got []string
	for _, change := range applied.Changes {
		got = append(got, change.String())
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Fatalf("got the changes %q, want %q", got, want)
	}
}

func wantDirty(t *testing.T, h *moduletest.Host, dirty bool) {
	t.Helper()
	rig.WantText(t, h.Get("/services/main"), fmt.Sprintf(`"state":"running","dirty":%v`, dirty))
}

func TestAFileEditedByHandIsDirtyAndARestartUsesItOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	dir := projectWith(t, filtering(100))
	h := startIn(t, dir)
	big := h.Watch("main/big/true")

	save(t, dir, filtering(100)+"  oops: {type: rellay}\n")
	wantDirty(t, h, true)
	_, err := h.Manage().RestartService(t.Context(), "main")
	rig.WantText(t, fmt.Sprint(err), "main.yaml", "rellay")

	save(t, dir, filtering(5))
	applied, err := h.Manage().ApplyService(t.Context(), "main", true)
	wantChanges(t, applied, err, "changed instance main/big: condition")
	wantDirty(t, h, true)
	h.Inject("main/in", value.Int(50), value.Int(101))
	big.Expect(value.Int(101))

	_, err = h.Manage().RestartService(t.Context(), "main")
	must(t, err)
	wantDirty(t, h, false)
	h.Inject("main/in", value.Int(50))
	big.Expect(value.Int(50))
}

func TestAnApplyStartsNewServicesEndsRemovedOnesAndLeavesStoppedOnes(t *testing.T) {
	t.Parallel()
	dir := moduletest.WriteProject(t, "", map[string]string{
		"services/main.yaml": filtering(1), "services/old.yaml": "capsules:\n  sum: {type: window, interval: 1h}\n",
	})
	h := startIn(t, dir)
	sum := h.Watch("old/sum")
	h.Inject("old/sum", value.Int(4))
	_, err := h.Manage().StopService(t.Context(), "main")
	must(t, err)

	save(t, dir, filtering(2))
	must(t, os.Remove(filepath.Join(dir, "services", "old.yaml")))
	must(t, os.WriteFile(filepath.Join(dir, "services", "new.yaml"), []byte(filtering(3)), 0o600))
	for _, dryRun := range []bool{true, false} {
		applied, err := h.Manage().Apply(t.Context(), dryRun)
		wantChanges(t, applied, err, "changed instance main/big: condition", "added service new", "started service new", "removed service old: sets aside the state of 1 key for 7 days")
	}
	wantNext(t, sum, `"count":1`, `"partial":true`)
	rig.WantText(t, h.Get("/services"), `{"name":"main","state":"stopped"`, `{"name":"new","state":"running"`)
	if _, err := h.Manage().Service(t.Context(), "old"); !errors.Is(err, fault.NotFound) {
		t.Errorf("the removed service gave %v", err)
	}
	applied, err := h.Manage().Apply(t.Context(), false)
	wantChanges(t, applied, err)
}

func TestAModulesCapsuleKeepsItsStateAndReportsItsFailures(t *testing.T) {
	t.Parallel()
	h := startIn(t, projectWith(t, "capsules:\n  total: {type: total}\n  after: {type: relay, from: total}\n"))
	after := h.Watch("main/after")
	wantGap := func() {
		t.Helper()
		if event := after.Next(); event.Gap != client.Lost || !event.Inexact {
			t.Fatalf("got %+v, want an inexact gap", event)
		}
	}
	add := func(n, sum int64) {
		t.Helper()
		h.Inject("main/total", value.Int(n))
		after.Expect(value.Int(sum))
		moduletest.Eventually(t, "the host to have the state", func() bool { return string(stateOf(t, h, "total", "").State) == fmt.Sprint(sum) })
	}

	h.Inject("main/total", value.Int(1), value.String("x"))
	h.Restart("far")
	after.Expect(value.Int(1))
	wantGap()
	add(2, 3)
	if node := nodeOf(t, h, "total"); node.Failed != 1 || node.LastFailure.Reason != "the signal is no int" {
		t.Errorf("got %+v", node)
	}

	h.Kill("far")
	h.WaitForRecovery("far")
	wantGap()
	add(4, 7)

	restarts := h.Module("far").Restarts
	h.Inject("main/total", value.Int(13))
	wantGap()
	add(5, 12)
	if node := nodeOf(t, h, "total"); node.Failed != 2 || node.LastFailure.Reason != "panic: unlucky" || h.Module("far").Restarts != restarts {
		t.Errorf("got %+v, %+v", node, h.Module("far"))
	}
	if got := h.Metric("sighost_instance_failed_total"); got != 2 {
		t.Errorf("the metric is %v", got)
	}
}

func TestAStateLargerThanAMessageCrossesAnUpgradeAndARestart(t *testing.T) {
	t.Parallel()
	dir := projectWith(t, "capsules:\n  tally: {type: tally, key: input.id}\n")
	h := startIn(t, dir)
	const keys = 60
	for id := range keys {
		h.Inject("main/tally", parse(t, fmt.Sprintf(`{"id":%d,"pad":"%s"}`, id, strings.Repeat("x", 100_000))))
	}
	moduletest.Eventually(t, "all keys", func() bool { return stateOf(t, h, "tally", "").KeyCount == keys })
	h.Restart("far")
	h.Inject("main/tally", parse(t, `{"id":59}`))
	h.Stop()

	h = startIn(t, dir)
	if all := stateOf(t, h, "tally", ""); all.KeyCount != keys || !all.Truncated {
		t.Errorf("there are %d keys; truncated: %v", all.KeyCount, all.Truncated)
	}
	rig.WantText(t, string(stateOf(t, h, "tally", "59").Keys["59"]), `xxx\"}{\"id\":59}"`)
}

func TestOnlyACallerWhoMayWatchAnInstanceSeesWhyItFailed(t *testing.T) {
	t.Parallel()
	const admin, whole, part = "admin-0123456789abcdef0123456789", "whole-0123456789abcdef0123456789", "parts-0123456789abcdef0123456789"
	tokens := filepath.Join(t.TempDir(), "tokens")
	must(t, os.WriteFile(tokens, []byte(admin+" admin\n"+whole+" read main/big/*\n"+part+" read main/big/true\n"), 0o600))
	h := moduletest.Start(t, moduletest.Options{
		Files: map[string]string{"services/main.yaml": filtering(1)}, Token: admin, Args: []string{"--token-file", tokens},
	})
	h.Inject("main/in", value.String("a secret"))
	for token, seesReason := range map[string]bool{admin: true, whole: true, part: false} {
		body := rig.Do(t, "GET", h.URL+"/services/main", "", "Authorization", "Bearer "+token).Want(t, 200).Body
		if !strings.Contains(body, `"failed":1`) || strings.Contains(body, "a secret") != seesReason {
			t.Errorf("%.5s got %s", token, body)
		}
	}
}
