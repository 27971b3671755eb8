package brokers_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
)

// firstRelease is the commit that set state format 1.
const firstRelease = "e6107a1"

// The file was written by the first release, with three alarms raised while the broker and the webhook were away.
func TestTheBacklogsOfTheFirstReleaseAreSent(t *testing.T) {
	t.Parallel()
	b, hook := newBroker(t, "mqtt").start(), newWebhook(t)
	alarms := b.device("panel").subscribe("alarms/#")
	options := withHook(map[string]string{".state/services.log": string(must(os.ReadFile("testdata/state-1/services.log"))(t))})
	options.Project = "testdata/state-1"
	h := hook.hostFor(b, options)
	hook.await("c", true)
	alarms.await(3)

	h.Stop()
	h = h.again()
	h.send("main/in", `{"id":"a","temp":5}`, `{"id":"b","temp":-5}`) // The first is raised already.
	if changes, published := hook.await("b", false), alarms.await(4); len(changes) != 4 || len(published) != 4 || !strings.HasPrefix(published[0], "alarms/a {") {
		t.Errorf("the webhook got %v, and the broker %v", changes, published)
	}
}

func buildReleasedModules(t *testing.T, names ...string) (paths []string) {
	source := t.TempDir()
	unpack := exec.Command("sh", "-c", `git archive "$1" go.mod go.sum proto sdk plugins | tar -x -C "$2" && test -f "$2/go.mod"`, "sh", firstRelease, source)
	unpack.Dir = rig.Path()
	if unpack.Run() != nil {
		rig.Missing(t, "the git history")
	}
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", source+"/")
	for _, name := range names {
		build.Args, paths = append(build.Args, "./plugins/"+name), append(paths, filepath.Join(source, name))
	}
	build.Dir, build.Env = source, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return paths
}

func TestModulesOfTheFirstReleaseStillRunAndWaitForTheCommit(t *testing.T) {
	t.Parallel()
	b, hook := newBroker(t, "mqtt").start(), newWebhook(t)
	options := withHook(services("main", `
readings: {type: mqtt_in, topic: t}
total: {type: accumulate, from: readings, initial: 0, update: state + input.n}
timed: {type: timestamp, from: readings, time: now()}
warm: {type: alarm, from: timed, key: input.id, raise: input.n > 0}
hook: {type: http_out, from: warm, url: "${params.hook}"}`))
	options.Modules = buildReleasedModules(t, "sig-mqtt", "sig-http-client")
	options.Args = append(b.flags(), "--param", "hook="+hook.URL)
	h := b.hostWith(options).connected()
	b.publish("t", `{"id":"fish","n":1}`)
	hook.await("fish", true)

	// Such a module cannot tell a repeat, so a kill may count a reading twice. It loses none.
	const count = 200
	readings := make([]string, count)
	for i := range readings {
		readings[i] = `{"id":"fish","n":1}`
	}
	b.publishLines("t", readings)
	h = h.crash()
	moduletest.Eventually(t, "all readings", func() bool { return h.total("total") > count })
}
