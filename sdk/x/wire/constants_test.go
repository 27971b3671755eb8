package wire

import (
	"runtime"
	"testing"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

func TestAModuleWithoutTheFeatureGetsALiteral(t *testing.T) {
	table := expr.NewTable("t", value.MapOf(value.Pair(`a"b`, value.Int(1))))
	given := capsule.Properties{"when": value.String(table.Reference() + "[input] > 0")}
	for _, module := range []struct {
		features  []string
		when      string
		constants int
	}{{nil, `{"a\"b": 1}[input] > 0`, 0}, {[]string{FeatureConstants}, given.String("when"), 1}} {
		spec := new(pb.CapsuleSpec)
		SetProperties(spec, given, module.features)
		got, _ := DecodeProperties(spec.GetPropertiesJson())
		constants, err := TakeConstants(spec)
		if got.String("when") != module.when || len(constants) != module.constants || err != nil {
			t.Errorf("with %v: %v, %v, %v", module.features, got, constants, err)
		}
	}
	runtime.KeepAlive(table)
}
