// Package apply_test changes and restarts running hosts. Its module is this test binary, run again.
package apply_test

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func TestMain(m *testing.M) {
	if os.Getenv("SIGHOST_MODULE") == "" {
		rig.Main(m)
		return
	}
	far := module.New(module.Info{Name: "far", Version: "1"})
	far.Capsule(passType)
	far.Capsule(totalType)
	far.Capsule(tallyType)
	far.Serve()
}

var one = []string{capsule.Default}

// pass is a relay with a property to change.
var passType = capsule.Type{
	Name: "pass", Inputs: one, Outputs: one,
	Properties: []capsule.Property{capsule.Int("edition", "Of no effect.").Or(value.Int(0))},
	New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
		out := ctx.Output(capsule.Default)
		return capsule.HandlerFunc(func(_ string, v value.Value) { out.Emit(v) }), nil
	},
}

// total emits the sum of its ints so far. It panics on 13.
type total struct {
	ctx capsule.Context
	sum int64
}

var totalType = capsule.Type{
	Name: "total", Inputs: one, Outputs: one, Properties: passType.Properties,
	New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) { return &total{ctx: ctx}, nil },
}

func (c *total) Handle(_ string, v value.Value) {
	n, ok := v.AsInt()
	if !ok {
		c.ctx.Reject(errors.New("the signal is no int"))
		return
	}
	if n == 13 {
		panic("unlucky")
	}
	c.sum += n
	c.ctx.Output(capsule.Default).Emit(value.Int(c.sum))
}

func (c *total) State() value.Value { return value.Int(c.sum) }

func (c *total) Restore(state value.Value) error {
	c.sum, _ = state.AsInt()
	return nil
}

// tally keeps each key's signals, joined into one text, and emits nothing.
var tallyType = capsule.Type{
	Name: "tally", Inputs: one, Properties: capsule.KeyProperties(),
	New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
		return capsule.NewKeyed(ctx, p, capsule.PerKey[string]{
			Handle: func(k *capsule.Key[string], _ string, v value.Value) { k.State += v.String() },
			Save:   func(text *string) value.Value { return value.String(*text) },
			Restore: func(text *string, saved value.Value) error {
				*text, _ = saved.AsString()
				return nil
			},
		})
	},
}

// startIn runs a host on the folder itself, so that another can follow it.
func startIn(t *testing.T, dir string) *moduletest.Host {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return moduletest.Start(t, moduletest.Options{Modules: []string{self}, Args: []string{"-p", dir}})
}

func projectWith(t *testing.T, service string) string {
	return moduletest.WriteProject(t, "", map[string]string{"services/main.yaml": service})
}

func save(t *testing.T, dir, service string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, "services", "main.yaml"), []byte(service), 0o600))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// seeded returns the test's random numbers. SIGHOST_TEST_SEED picks another sequence.
func seeded(t *testing.T) *rand.Rand {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SIGHOST_TEST_SEED"), "1"), 10, 64)
	must(t, err)
	return rand.New(rand.NewPCG(seed, 0))
}

func stateOf(t *testing.T, h *moduletest.Host, instance, key string) manage.InstanceState {
	t.Helper()
	state, err := h.Manage().InstanceState(t.Context(), "main", instance, key)
	must(t, err)
	return state
}

func nodeOf(t *testing.T, h *moduletest.Host, instance string) manage.Node {
	t.Helper()
	service, err := h.Manage().Service(t.Context(), "main")
	must(t, err)
	for _, node := range service.Instances {
		if node.Name == instance {
			return node
		}
	}
	t.Fatalf("there is no instance %s", instance)
	return manage.Node{}
}

func parse(t *testing.T, text string) value.Value {
	t.Helper()
	v, err := value.ParseJSON([]byte(text))
	must(t, err)
	return v
}

// wantNext checks the next signal, whose times may be any.
func wantNext(t *testing.T, w *moduletest.Watcher, texts ...string) {
	t.Helper()
	rig.WantText(t, w.Next().Value.String(), texts...)
}
