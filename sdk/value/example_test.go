package value_test

import (
	"fmt"

	"github.com/sighost/sighost/sdk/value"
)

func ExampleMap() {
	reading := value.Map(map[string]value.Value{"site": value.String("north"), "celsius": value.Double(21)})
	celsius, _ := reading.Field("celsius")
	fmt.Println(reading, celsius.Kind())
	// Output: {"celsius":21.0,"site":"north"} double
}

func ExampleParseJSONWith() {
	payload := []byte(`{"id": 9007199254740993, "battery": null}`)
	_, err := value.ParseJSON(payload)
	fmt.Println(err)
	fmt.Println(value.ParseJSONWith(payload, value.OmitNulls))
	// Output:
	// JSON value, at byte 36: null is not a value
	// {"id":9007199254740993} <nil>
}

func ExampleBatch() {
	b := value.BatchOf(value.Int(1))
	b.AddLost(2)
	b.Add(value.Int(4))
	for signal := range b.All() {
		if signal.Lost > 0 {
			fmt.Println(signal.Lost, "lost")
		} else {
			fmt.Println(signal.Value)
		}
	}
	// Output:
	// 1
	// 2 lost
	// 4
}
