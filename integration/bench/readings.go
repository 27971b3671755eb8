package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/sighost/sighost/sdk/value"
)

// warmResult is in every message that a flow of readings delivers.
const warmResult = `"fahrenheit":14`

// deviceOf gives each device one turn in each round, in an order that no cache can follow.
func deviceOf(n, keys int64) int { return int(n % keys * 7919 % keys) }

// isWarm is true of one reading in 2,000. A device that is warm in one round is cold in the next, so each raises an alarm.
func isWarm(n, keys int64) bool { return n%sieve == sieve-1 && (n/keys+n%keys/sieve)%2 == 1 }

func countWarm(signals, keys int64) (count int64) {
	for n := int64(sieve - 1); n < signals; n += sieve {
		if isWarm(n, keys) {
			count++
		}
	}
	return count
}

func celsius(n, keys int64) float64 {
	if isWarm(n, keys) {
		return -10
	}
	return -18 - float64(n%8)/4
}

// readingShape is JSON as a device writes it, with its fields in no order. The readings of two rounds are
// made beforehand and repeated, since no system is to pay for their making.
func readingShape(keys int64, shuffled bool) shape {
	random := rand.New(rand.NewPCG(1, 2))
	texts := make([][]byte, 2*keys)
	for i := range texts {
		n := int64(i)
		text := fmt.Sprintf(`"device":%q,"ts":%d,"temp_c":%.2f,"humidity":%.1f,"battery":%.2f,"rssi":%d,"door":"closed"`,
			keyName(deviceOf(n, keys)), 1_767_225_600_000+n*37, celsius(n, keys), 35+float64(n%199)/10, 3.3+float64(n%41)/100, -50-n%43)
		fields := strings.Split(text, ",")
		if shuffled {
			random.Shuffle(len(fields), func(a, b int) { fields[a], fields[b] = fields[b], fields[a] })
		}
		texts[i] = []byte("{" + strings.Join(fields, ",") + "}")
	}
	return shape{json: func(dst []byte, n int64) []byte { return append(dst, texts[n%(2*keys)]...) }}
}

// sampleShape is a reading that is already a value.
func sampleShape(keys int64) shape {
	devices := make([]string, keys)
	for i := range devices {
		devices[i] = keyName(deviceOf(int64(i), keys))
	}
	build := func(n int64) value.Value {
		return value.MapOf(value.Pair("device", value.String(devices[n%keys])), value.Pair("temp_c", value.Double(celsius(n, keys))))
	}
	return shape{build, func(dst []byte, n int64) []byte { return build(n).AppendJSON(dst) }}
}
