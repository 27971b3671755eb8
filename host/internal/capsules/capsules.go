// Package capsules holds the capsule types that every host has.
package capsules

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// longestMillis is a year, which is far from overflowing a duration.
const longestMillis = 365 * 24 * 60 * 60 * 1000

// Builtin returns the built-in types. The caller owns the result.
func Builtin() []capsule.Type {
	return []capsule.Type{
		tickerType(), simulatorType(), waveformType(),
		relayType(), counterType(), loggerType(),
		filterType(), switchType(), stateChangeType(), transformType(), windowType(),
	}
}

func period(name, description string) capsule.Property {
	return capsule.Int(name, description).Between(value.Int(1), value.Int(longestMillis))
}

// checkExpression returns a Check that refuses a property which is no expression.
func checkExpression(name string) func(capsule.Properties) error {
	return func(p capsule.Properties) error {
		_, err := expression(p, name)
		return err
	}
}

func expression(p capsule.Properties, name string) (*expr.Expr, error) {
	e, err := expr.Parse(p.String(name))
	if err != nil {
		return nil, &capsule.PropertyError{Property: name, Err: err}
	}
	return e, nil
}
