package expr_test

import (
	"fmt"
	"log"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

func ExampleExpr_Test() {
	hot, err := expr.Parse("input.celsius > 80")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(hot.Test(value.Map(map[string]value.Value{"celsius": value.Double(93.5)})))
	fmt.Println(hot.Test(value.String("no reading")))
	// Output:
	// true true
	// false false
}

func ExampleParse() {
	_, err := expr.Parse("input.site == north")
	fmt.Println(err)
	// Output: at character 15: unknown name "north"; the only variable is input, and strings need quotes; the signal's field would be input.north
}
