package apply_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

const plant = `
capsules:
  in: {type: relay}
  warm: {type: alarm, from: in, key: input.id, raise: input.temp > 0}
  rises: {type: accumulate, from: warm, key: input.key, initial: 0, update: state + 1}
  hours: {type: accumulate, from: in, key: input.id, initial: {hours: 0}, update: {hours: state.hours + 1}}
`

func sigctl(t *testing.T, h *moduletest.Host, args ...string) string {
	t.Helper()
	output, err := exec.Command(rig.Binary("sigctl"), append([]string{"-a", h.URL}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("sigctl %v: %v: %s", args, err, output)
	}
	return string(output)
}

func startPlant(t *testing.T) (h *moduletest.Host, dir string) {
	dir = projectWith(t, plant)
	h = startIn(t, dir)
	h.Inject("main/in", parse(t, `{"id":"old","temp":1}`), parse(t, `{"id":"fish","temp":1}`))
	return h, dir
}

func crash(t *testing.T, h *moduletest.Host, dir string) *moduletest.Host {
	h.Signal(syscall.SIGKILL)
	h.Wait()
	return startIn(t, dir)
}

func wantKeys(t *testing.T, h *moduletest.Host, count int, instances ...string) {
	t.Helper()
	for _, instance := range instances {
		if state := stateOf(t, h, instance, ""); state.KeyCount != count {
			t.Errorf("%s has %d keys, want %d: %s", instance, state.KeyCount, count, state.Keys)
		}
	}
}

func TestARetiredFreezerIsResetWithOneCommand(t *testing.T) {
	t.Parallel()
	h, dir := startPlant(t)
	warm := h.Watch("main/warm")
	rig.WantText(t, sigctl(t, h, "reset", "main", "--key", "old"), "main/warm: reset", "main/rises: reset", "main/hours: reset")
	wantNext(t, warm, `"key":"old"`, `"state":false`, `"forgotten":true`)
	rig.Do(t, "DELETE", h.URL+"/services/main/state?key=old", "").WantError(t, fault.NotFound, `"old"`)
	rig.Do(t, "DELETE", h.URL+"/services/main/state?key=", "").WantError(t, fault.NotFound)
	rig.Do(t, "DELETE", h.URL+"/services/main/state?kee=old", "").WantError(t, fault.BadRequest, "kee")

	h = crash(t, h, dir)
	wantKeys(t, h, 1, "warm", "rises", "hours")
	sigctl(t, h, "stop", "main")
	sigctl(t, h, "reset", "main/hours")
	sigctl(t, h, "start", "main")
	wantKeys(t, h, 0, "hours")
	sigctl(t, h, "reset", "main")
	wantKeys(t, h, 0, "warm", "rises")
}

func TestRunHoursArePresetAndAStateThatDoesNotFitChangesNothing(t *testing.T) {
	t.Parallel()
	h, dir := startPlant(t)
	sigctl(t, h, "state", "main/hours", "--key", "pump", "--set", `{"hours":1250}`)
	before := stateOf(t, h, "warm", "fish").Keys["fish"]
	rig.Do(t, "PUT", h.URL+"/services/main/instances/warm/state?key=fish", `{"state":"yes"}`).WantError(t, fault.InvalidConfig, "state")
	rig.Do(t, "PUT", h.URL+"/services/main/instances/in/state", `1`).WantError(t, fault.InvalidConfig, "no state")

	h = crash(t, h, dir)
	hours := h.Watch("main/hours")
	h.Inject("main/in", parse(t, `{"id":"pump","temp":-1}`))
	wantNext(t, hours, `"hours":1251`)
	if after := stateOf(t, h, "warm", "fish").Keys["fish"]; string(after) != string(before) {
		t.Errorf("%s became %s", before, after)
	}
}

func TestAnAlarmIsRenamedWhileItIsRaised(t *testing.T) {
	t.Parallel()
	h, dir := startPlant(t)
	rig.Do(t, "POST", h.URL+"/alarms/acknowledge", `{"ids":[1]}`).Want(t, 200)
	save(t, dir, strings.ReplaceAll(plant, "warm", "too_warm"))
	rig.WantText(t, sigctl(t, h, "apply"), "renamed instance main/warm: to too_warm")
	wantKeys(t, h, 2, "too_warm")

	// And again while the host is down.
	save(t, dir, strings.ReplaceAll(plant, "warm", "hot"))
	h = crash(t, h, dir)
	hot := h.Watch("main/hot")
	h.Inject("main/in", parse(t, `{"id":"old","temp":2}`), parse(t, `{"id":"fish","temp":-1}`))
	wantNext(t, hot, `"key":"fish"`, `"state":false`)
	rig.WantText(t, h.Get("/alarms?key=old"), `"id":1,`, `"instance":"hot"`, `"state":"acknowledged"`)
}

func TestStateThatNoInstanceHasIsSetAsideAndTakenUpAgain(t *testing.T) {
	t.Parallel()
	h, dir := startPlant(t)
	save(t, dir, strings.ReplaceAll(plant, "key: input.id", `key: "(input['id'])"`))
	sigctl(t, h, "apply")
	wantKeys(t, h, 2, "warm", "hours")

	save(t, dir, strings.ReplaceAll(plant, "key: input.id", "key: input.serial"))
	rig.WantText(t, sigctl(t, h, "apply"), "main/warm: key; it begins afresh, and sets aside the state of 2 keys for 7 days")
	wantKeys(t, h, 0, "warm")

	h.Stop()
	must(t, os.Remove(filepath.Join(dir, "services", "main.yaml")))
	h = startIn(t, dir)
	save(t, dir, plant)
	sigctl(t, h, "apply")
	wantKeys(t, h, 2, "warm", "rises", "hours")

	h.Stop()
	must(t, os.Remove(filepath.Join(dir, "services", "main.yaml")))
	h = startIn(t, dir)
	h.WaitForLog("state is set aside for 7 days, since no instance has it now: backlog=0 instance=warm keys=2 service=main")
}
