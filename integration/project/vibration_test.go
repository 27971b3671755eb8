package project_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

// bandRMS is the RMS of the whole hertz from low to high in a second of samples, from the sums that
// define a Fourier series.
func bandRMS(samples []float64, low, high int) float64 {
	n := len(samples)
	sines, cosines := make([]float64, n), make([]float64, n)
	for i := range samples {
		sines[i], cosines[i] = math.Sincos(2 * math.Pi * float64(i) / float64(n))
	}
	meanSquare := 0.0
	for hertz := low; hertz <= high; hertz++ {
		var a, b float64
		for i, sample := range samples {
			a += sample * cosines[hertz*i%n] * 2 / float64(n)
			b += sample * sines[hertz*i%n] * 2 / float64(n)
		}
		meanSquare += (a*a + b*b) / 2
	}
	return math.Sqrt(meanSquare)
}

func TestAMotorsVibration(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(rig.Path("docs", "recipes.md"))
	must(t, err)
	recipe := regexp.MustCompile("(?s)# services/motors.yaml\n(.*?)```").FindStringSubmatch(string(page))[1]
	recipe = regexp.MustCompile(`type: mqtt_in[^}]*`).ReplaceAllString(recipe, "type: relay")
	h := moduletest.Start(t, moduletest.Options{Files: files{"services/motors.yaml": strings.Replace(recipe, "for: 1m", "for: 0", 1)}})
	levels, alarms := h.Watch("motors/level"), h.Watch("motors/rough")

	random := rand.New(rand.NewPCG(1, 1))
	for _, burst := range []struct {
		unbalance float64 // at the shaft's 24.6 Hz
		rough     bool
	}{{2, false}, {8, true}, {1, false}} {
		samples, items := make([]float64, 4096), make([]value.Value, 4096)
		for i := range samples {
			turn := 2 * math.Pi * float64(i) / 4096
			outOfBand := 30 + 20*math.Sin(3*turn) + 20*math.Sin(1500*turn)
			samples[i] = burst.unbalance*math.Sin(24.6*turn) + outOfBand + random.NormFloat64()
			items[i] = value.Double(samples[i])
		}
		h.Inject("motors/bursts", value.MapOf(value.Pair("payload", value.List(items...)), value.Pair("topic", value.String("motor/fan/velocity"))))

		level, _ := levels.Next().Value.Field("rms")
		got, _ := level.AsNumber()
		if want := bandRMS(samples, 10, 1000); math.Abs(got-want) > 1e-9 {
			t.Errorf("the RMS is %v, want %v", got, want)
		}
		state, _ := alarms.Next().Value.Field("state")
		wantEqual(t, state.String(), fmt.Sprint(burst.rough))
	}
}
