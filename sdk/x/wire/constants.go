package wire

import (
	"slices"
	"strings"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// FeatureConstants is the feature of a module that reads references to tables and large parameters.
const FeatureConstants = "constants"

// MaxSpecSize is the largest message that a module takes: one instance's properties, with its tables.
const MaxSpecSize = 1 << 30

// SetProperties puts properties into spec, with the constants that they refer to. For a module whose
// features lack [FeatureConstants], those are written into the expressions as literals.
func SetProperties(spec *pb.CapsuleSpec, properties capsule.Properties, features []string) {
	spec.PropertiesJson, spec.ConstantsJson = EncodeProperties(properties), map[string]string{}
	for _, constant := range expr.ConstantsIn(spec.PropertiesJson) {
		if slices.Contains(features, FeatureConstants) {
			spec.ConstantsJson[constant.Reference()] = constant.Value().String()
			continue
		}
		quoted := value.String(expr.Literal(constant.Value())).String()
		spec.PropertiesJson = strings.ReplaceAll(spec.PropertiesJson, constant.Reference(), quoted[1:len(quoted)-1])
	}
}

// TakeConstants takes the constants out of spec, so that their JSON is not kept too. The spec's
// expressions compile for as long as the result is held.
func TakeConstants(spec *pb.CapsuleSpec) ([]*expr.Constant, error) {
	var constants []*expr.Constant
	for reference, json := range spec.GetConstantsJson() {
		constant, err := expr.ParseConstant(reference, json)
		if err != nil {
			return nil, err
		}
		constants = append(constants, constant)
	}
	clear(spec.GetConstantsJson())
	return constants, nil
}
