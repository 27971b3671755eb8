package main

import (
	"math/rand/v2"
	"strconv"

	"github.com/sighost/sighost/sdk/value"
)

// stride is how far apart the readings lie that may be warm.
const stride = 1000

// warmResult is in every message that a flow of readings delivers.
const warmResult = `"fahrenheit":14`

// deviceOf gives each device one turn in each round, in an order that no cache can follow.
func deviceOf(n, keys int64) int { return int(n % keys * 7919 % keys) }

// isWarm is true of one reading in 2,000. A device that is warm in one round is cold in the next, so each raises an alarm.
func isWarm(n, keys int64) bool { return n%stride == stride-1 && (n/keys+n%keys/stride)%2 == 1 }

func countWarm(signals, keys int64) (count int64) {
	for n := int64(stride - 1); n < signals; n += stride {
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

func humidity(n int64) float64 { return 35 + float64(n%199)/10 }

// layout is how a reading's fields are arranged.
type layout int

const (
	flat layout = iota
	// shuffled gives each reading its fields in another order, so that no parser can count on one.
	shuffled
	nested
)

// appendReading appends JSON of about 120 bytes, as a device writes it.
func appendReading(dst []byte, n, keys, millis int64, l layout) []byte {
	order := [...]int{0, 1, 2, 3, 4, 5, 6}
	if l == shuffled {
		rand.New(rand.NewPCG(uint64(n), 1)).Shuffle(len(order), func(a, b int) { order[a], order[b] = order[b], order[a] })
	}
	separator := byte('{')
	for _, field := range order {
		dst, separator = append(dst, separator), ','
		switch field {
		case 0:
			dst = append(append(append(dst, `"device":"`...), keyName(deviceOf(n, keys))...), '"')
		case 1:
			dst = appendInt(append(dst, `"ts":`...), millis)
		case 2:
			if l == nested {
				dst = append(dst, `"data":{`...)
			}
			dst = strconv.AppendFloat(append(dst, `"temp_c":`...), celsius(n, keys), 'f', 2, 64)
		case 3:
			dst = strconv.AppendFloat(append(dst, `"humidity":`...), humidity(n), 'f', 1, 64)
		case 4:
			dst = strconv.AppendFloat(append(dst, `"battery":`...), 3.3+float64(n%41)/100, 'f', 2, 64)
			if l == nested {
				dst = append(dst, '}')
			}
		case 5:
			dst = appendInt(append(dst, `"rssi":`...), -50-n%43)
		case 6:
			dst = append(dst, `"door":"closed"`...)
		}
	}
	return append(dst, '}')
}

// readingShape repeats the readings of two rounds, which are made beforehand, since no system is to pay for their making.
func readingShape(keys int64) shape {
	texts := make([][]byte, 2*keys)
	for n := range 2 * keys {
		texts[n] = appendReading(nil, n, keys, timeOfReading(n), flat)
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
