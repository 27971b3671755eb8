package expr

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/sighost/sighost/sdk/value"
)

// sampleMemory is kept from one evaluation to the next, since a sensor's lists all have one length.
type sampleMemory struct {
	samples      []float64
	fft          *fourier.FFT
	coefficients []complex128
}

// samples returns the numbers of the first argument, in memory that the next call takes over. NaN,
// which stands for null in a list, is passed over if mayLack, and otherwise refused.
func (c call) samples(mayLack bool) ([]float64, bool) {
	samples := c.env.memory.samples[:0]
	for item := range c.args[0].Items() {
		sample, isNumeric := item.AsNumber()
		if !isNumeric {
			var spelled value.Value
			spelled, isNumeric = Number(item)
			sample = float(spelled)
		}
		switch {
		case isNumeric && isFinite(sample):
			samples = append(samples, sample)
		case !mayLack || !math.IsNaN(sample):
			c.env.unfitItem(c.node.operands[0], item, "a finite number")
			return nil, false
		}
	}
	c.env.memory.samples = samples
	if len(samples) == 0 {
		c.fail(noNumbers)
		return nil, false
	}
	return samples, c.env.spend(len(samples) * entryCost)
}

// statistic makes a function of the numbers of a list.
func statistic(of func(samples []float64) float64) func(call) (value.Value, bool) {
	return func(c call) (value.Value, bool) {
		samples, decided := c.samples(true)
		if !decided {
			return undecided()
		}
		return c.calculated(finite(of(samples)))
	}
}

func rms(samples []float64) float64 { return rmsAround(0, samples) }

// stddev is that of the samples themselves, not an estimate for a population that they come from.
func stddev(samples []float64) float64 {
	first, offsets := samples[0], 0.0
	for _, sample := range samples {
		offsets += sample - first // So that equal samples give exactly 0.
	}
	return rmsAround(first+offsets/float64(len(samples)), samples)
}

func rmsAround(center float64, samples []float64) float64 {
	squares := 0.0
	for _, sample := range samples {
		squares += (sample - center) * (sample - center)
	}
	return math.Sqrt(squares / float64(len(samples)))
}

// percentile interpolates between the two nearest samples.
func percentile(c call) (value.Value, bool) {
	const sortCost = 150 // for each sample
	percent := float(c.args[1])
	inRange := percent >= 0 && percent <= 100
	if !inRange {
		return c.unfit(1, "from 0 to 100")
	}
	samples, decided := c.samples(true)
	if !decided {
		return undecided()
	}
	affordable := c.env.spend(len(samples) * sortCost)
	if !affordable {
		return undecided()
	}
	slices.Sort(samples)
	rank, fraction := math.Modf(percent * float64(len(samples)-1) / 100)
	below, above := samples[int(rank)], samples[min(int(rank)+1, len(samples)-1)]
	return c.calculated(finite(below + (above-below)*fraction))
}

// transform is the discrete Fourier transform of count samples, from 0 Hz to half their rate.
type transform struct {
	coefficients []complex128
	count        int
	scale        float64 // of a coefficient's square
}

func (c call) transform() (transform, bool) {
	samples, decided := c.samples(false)
	if !decided {
		return transform{}, false
	}
	count, memory := len(samples), &c.env.memory
	affordable := c.env.spend(fftCost(count))
	if !affordable {
		return transform{}, false
	}
	if memory.fft == nil || memory.fft.Len() != count {
		memory.fft, memory.coefficients = fourier.NewFFT(count), nil
	}
	memory.coefficients = memory.fft.Coefficients(memory.coefficients, samples)
	return transform{memory.coefficients, count, math.Pow(float64(count), -2)}, true
}

// fftCost follows the sum of count's prime factors, so that of a prime is its square.
func fftCost(count int) int {
	const setupCost = 80 // for each sample
	perSample, rest := setupCost, count
	for factor := 2; factor*factor <= rest; factor++ {
		for ; rest%factor == 0; rest /= factor {
			perSample += factor
		}
	}
	return int(min(int64(count)*int64(perSample+rest), int64(MaxCost)))
}

// sides is how many of all count coefficients a bin stands for: itself, and perhaps its mirror image.
func (t transform) sides(bin int) float64 {
	if bin == 0 || 2*bin == t.count {
		return 1
	}
	return 2
}

// power is the share of a bin in the samples' mean square.
func (t transform) power(bin int) float64 {
	re, im := real(t.coefficients[bin]), imag(t.coefficients[bin])
	return t.sides(bin) * (re*re + im*im) * t.scale
}

// spectrum gives the amplitude in each bin.
func spectrum(c call) (value.Value, bool) {
	t, decided := c.transform()
	if !decided {
		return undecided()
	}
	base := len(c.env.values)
	for bin := range t.coefficients {
		amplitude := math.Sqrt(t.sides(bin) * t.power(bin))
		if !isFinite(amplitude) {
			return c.fail(string(noRealResult))
		}
		c.env.values = append(c.env.values, value.Double(amplitude))
	}
	return value.List(c.env.values[base:]...), true
}

// bandRMS includes a bin that lies on an edge of the band.
func bandRMS(c call) (value.Value, bool) {
	rate, low, high := float(c.args[1]), float(c.args[2]), float(c.args[3])
	if !isFinite(rate) || rate <= 0 {
		return c.unfit(1, "a rate above 0")
	}
	t, decided := c.transform()
	if !decided {
		return undecided()
	}
	power, bins := 0.0, 0
	for bin := range t.coefficients {
		frequency := float64(bin) * rate / float64(t.count)
		if low <= frequency && frequency <= high {
			power += t.power(bin)
			bins++
		}
	}
	if bins == 0 { // An RMS of 0 would pass for a quiet machine.
		return c.fail(fmt.Sprintf("has no bin from %v to %v Hz; they are %v Hz apart, up to %v Hz", low, high, rate/float64(t.count), rate/2))
	}
	return c.calculated(finite(math.Sqrt(power)))
}
