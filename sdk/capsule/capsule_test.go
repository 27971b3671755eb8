package capsule_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

type given = map[string]value.Value

func pump() capsule.Type {
	return capsule.Type{
		Name: "pump",
		Properties: []capsule.Property{
			capsule.Int("run_ms", "").Between(value.Int(1), value.Int(1<<53)),
			capsule.Double("litres", "").AtLeast(value.Int(0)).Or(value.Int(2)),
			capsule.String("mode", "").OneOf("Slow", "Fast").Or(value.String("Slow")),
			capsule.Bool("reverse", "").Or(value.Bool(true)),
		},
		New: func(capsule.Context, capsule.Properties) (capsule.Capsule, error) { return nil, nil },
	}
}

func TestResolveFillsDefaultsAndSettlesSpelling(t *testing.T) {
	p, problems := pump().Resolve(given{"run_ms": value.Int(1500), "mode": value.String("fAST")})
	if len(problems) > 0 || p.Millis("run_ms") != 1500*time.Millisecond || p.String("mode") != "Fast" ||
		p["litres"] != value.Double(2) || p.Double("litres") != 2 || !p.Bool("reverse") {
		t.Errorf("got %v, %v", p, problems)
	}
}

func TestResolveNamesTheProperty(t *testing.T) {
	for want, wrong := range map[string]given{
		"run_ms: must be of type int, not the double 1.0":                                            {"run_ms": value.Double(1)},
		"run_ms: must be at least 1, not 0":                                                          {"run_ms": value.Int(0)},
		"run_ms: must be at most 9007199254740992, not 9007199254740993":                             {"run_ms": value.Int(1<<53 + 1)},
		"litres: must be at least 0, not null":                                                       {"litres": value.Double(math.NaN())},
		`mode: "medium" is not one of: Slow, Fast`:                                                   {"mode": value.String("medium")},
		"Mode: pump has no such property; it has: run_ms, litres, mode, reverse; did you mean mode?": {"Mode": value.String("slow")},
	} {
		all := given{"run_ms": value.Int(1)}
		maps.Copy(all, wrong)
		_, problems := pump().Resolve(all)
		if _, named := errors.AsType[*capsule.PropertyError](errors.Join(problems...)); !named || errors.Join(problems...).Error() != want {
			t.Errorf("got %v, want %s", problems, want)
		}
	}
}

func TestCheckSeesOnlyValidProperties(t *testing.T) {
	checked, dry := pump(), errors.New("would run dry")
	checked.Check = func(capsule.Properties) error { return &capsule.PropertyError{Property: "litres", Err: dry} }
	if _, problems := checked.Resolve(given{"reverse": value.Int(1), "x": {}}); len(problems) != 3 || errors.Is(errors.Join(problems...), dry) {
		t.Errorf("invalid properties gave %v", problems)
	}
	if _, problems := checked.Resolve(given{"run_ms": value.Int(1)}); !errors.Is(errors.Join(problems...), dry) {
		t.Errorf("valid properties gave %v", problems)
	}
}

func TestMillisDoesNotOverflow(t *testing.T) {
	p := capsule.Properties{"long": value.Int(math.MaxInt64), "past": value.Int(math.MinInt64)}
	if century := 100 * 365 * 24 * time.Hour; p.Millis("long") < century || p.Millis("past") > -century {
		t.Errorf("got %v and %v", p.Millis("long"), p.Millis("past"))
	}
}

func TestValidate(t *testing.T) {
	if err := pump().Validate(); err != nil {
		t.Error(err)
	}
	for want, spoil := range map[string]func(*capsule.Type){
		`the name "a pump"`:       func(t *capsule.Type) { t.Name = "a pump" },
		`the name ""`:             func(t *capsule.Type) { t.Inputs = []string{""} },
		`declares "out" twice`:    func(t *capsule.Type) { t.Outputs = []string{"out", "out"} },
		`declares "mode" twice`:   func(t *capsule.Type) { t.Properties[0].Name = "mode" },
		`has the type "bytes"`:    func(t *capsule.Type) { t.Properties[0].Type = "bytes" },
		`the default of "run_ms"`: func(t *capsule.Type) { t.Properties[0] = t.Properties[0].Or(value.Int(0)) },
		"has no New":              func(t *capsule.Type) { t.New = nil },
	} {
		spoilt := pump()
		spoil(&spoilt)
		if err := spoilt.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPropertiesSurviveJSON(t *testing.T) {
	text, err := json.Marshal(pump())
	var back capsule.Type
	if err = errors.Join(err, json.Unmarshal(text, &back)); err != nil {
		t.Fatal(err)
	}
	want, _ := pump().Resolve(given{"run_ms": value.Int(1 << 53)})
	if got, problems := back.Resolve(given{"run_ms": value.Int(1 << 53)}); len(problems) > 0 || !maps.Equal(got, want) {
		t.Errorf("%s resolves to %v, %v", text, got, problems)
	}
}

func TestListIsShort(t *testing.T) {
	if none, long := hint.List(nil), hint.List(slices.Repeat([]string{"a"}, 35)); none != "none" || !strings.HasSuffix(long, "a and 5 more") {
		t.Errorf("got %q and %q", none, long)
	}
}

func ExampleType_Resolve() {
	scale := capsule.Type{
		Name: "scale",
		Properties: []capsule.Property{
			capsule.Double("factor", "What each number is multiplied by."),
			capsule.Double("offset", "What is added afterwards.").Or(value.Double(0)),
		},
	}
	fmt.Println(scale.Resolve(map[string]value.Value{"factor": value.Int(2)}))
	_, problems := scale.Resolve(map[string]value.Value{"facter": value.Int(2)})
	fmt.Println(errors.Join(problems...))
	// Output:
	// map[factor:2.0 offset:0.0] []
	// factor: is required by scale (double)
	// facter: scale has no such property; it has: factor, offset; did you mean factor?
}
