package value_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/value"
)

func numberList(number func(i int) any) string {
	items := make([]string, 1000)
	for i := range items {
		items[i] = fmt.Sprint(number(i))
	}
	return "[" + strings.Join(items, ",") + "]"
}

var shapes = map[string]string{
	"int":           "123456",
	"reading":       `{"device":"freezer-004711","ts":1792053000000,"temp_f":-3.7,"humidity":61.25,"battery":87,"door":false,"site":"north-2"}`,
	"nested":        `{"Time":"2026-10-15T08:30:00","DS18B20":{"Id":"0316A2794BFF","Temperature":-18.4},"Wifi":{"RSSI":72,"Signal":-64},"TempUnit":"°C"}`,
	"ints":          numberList(func(i int) any { return i * 7919 % 100_000 }),
	"short doubles": numberList(func(i int) any { return float64(i*7919%10_000)/100 + 0.0 }),
	"long doubles":  numberList(func(i int) any { return 100 * math.Sin(float64(i)) }),
}

func eachShape(b *testing.B, run func(b *testing.B, text []byte, v value.Value)) {
	for name, text := range shapes {
		v, err := value.ParseJSON([]byte(text))
		if err != nil {
			b.Fatal(err)
		}
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			run(b, []byte(text), v)
		})
	}
}

func BenchmarkRead(b *testing.B) {
	eachShape(b, func(b *testing.B, text []byte, _ value.Value) {
		var batch value.Batch
		for b.Loop() {
			batch.Reset()
			if err := batch.AddSignal(text); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	eachShape(b, func(b *testing.B, text []byte, v value.Value) {
		for b.Loop() {
			text = v.AppendJSON(text[:0])
		}
	})
}

func BenchmarkCheckPacked(b *testing.B) {
	eachShape(b, func(b *testing.B, _ []byte, v value.Value) {
		packed := value.BatchOf(v).Packed()
		for b.Loop() {
			if _, err := value.ParseBatch(packed); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkField(b *testing.B) {
	reading, _ := value.ParseJSON([]byte(shapes["reading"]))
	for b.Loop() {
		reading.Field("temp_f")
	}
}

func BenchmarkMapOf(b *testing.B) {
	for b.Loop() {
		value.MapOf(value.Pair("celsius", value.Double(-19.8)), value.Pair("key", value.String("freezer-004711")))
	}
}

// BenchmarkReadStream reads texts that differ, so that the processor cannot learn one by heart.
func BenchmarkReadStream(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	reading := func() []string {
		return strings.Split(fmt.Sprintf(`"device":"freezer-%05d","ts":%d,"temp":%.2f,"humidity":%.1f,"battery":%.2f,"rssi":%d,"door":"closed"`,
			random.IntN(10_000), 1_767_225_600_000+random.IntN(1e6), random.NormFloat64()*3-18, 10+random.Float64()*80, 3+random.Float64(), -40-random.IntN(50)), ",")
	}
	for name, fields := range map[string]func() []string{
		"reading": reading,
		"shuffled": func() []string {
			fields := reading()
			random.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
			return fields
		},
		"wide": func() (fields []string) {
			for i := range 60 {
				fields = append(fields, fmt.Sprintf(`"%s_%d": %.1f`, []string{"temperature", "current", "voltage"}[i%3], i/3, 10+random.Float64()*80))
			}
			return fields
		},
	} {
		texts := make([][]byte, 4096)
		for i := range texts {
			texts[i] = []byte("{" + strings.Join(fields(), ",") + "}")
		}
		b.Run(name, func(b *testing.B) {
			var batch value.Batch
			for i := 0; b.Loop(); i++ {
				batch.Reset()
				if err := batch.AddSignal(texts[i%len(texts)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
