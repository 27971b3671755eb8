package capsules

import (
	"math"

	"github.com/sighost/sighost/sdk/value"
)

// sumScale shrinks numbers, without rounding large ones, so that no sum of them overflows.
const sumScale = 0x1p-64

// statistics sum up numbers. The min and max keep their type.
type statistics struct {
	count          int64
	min, max       value.Value
	sum, scaledSum float64
}

func (s *statistics) add(number value.Value) {
	s.widen(number, number)
	f, _ := number.AsNumber()
	s.count++
	s.sum += f
	s.scaledSum += f * sumScale
}

func (s *statistics) merge(other *statistics) {
	if other.count == 0 {
		return
	}
	s.widen(other.min, other.max)
	s.count += other.count
	s.sum += other.sum
	s.scaledSum += other.scaledSum
}

func (s *statistics) widen(lowest, highest value.Value) {
	if order, _ := value.CompareNumbers(lowest, s.min); order < 0 || s.count == 0 {
		s.min = lowest
	}
	if order, _ := value.CompareNumbers(highest, s.max); order > 0 || s.count == 0 {
		s.max = highest
	}
}

func (s *statistics) mean() float64 {
	mean := s.sum / float64(s.count)
	if math.IsInf(mean, 0) {
		mean = s.scaledSum / float64(s.count) / sumScale
	}
	return s.clamp(mean)
}

// clamp undoes the rounding that can put the mean of equal numbers just beside them.
func (s *statistics) clamp(mean float64) float64 {
	lowest, _ := s.min.AsNumber()
	highest, _ := s.max.AsNumber()
	return min(max(mean, lowest), highest)
}
