package result

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func TestMeterAgreesWithAPlainSum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var meter Meter
	var byMillisecond []float64
	for range 300 {
		meter.Add(time.Duration(len(byMillisecond))*time.Millisecond, random.Int64N(9)-meter.Value())
		for range random.IntN(100) {
			byMillisecond = append(byMillisecond, float64(meter.Value()))
		}
	}
	mean := func(values []float64) (sum float64) {
		for _, value := range values {
			sum += value / float64(len(values))
		}
		return sum
	}
	end := time.Duration(len(byMillisecond)) * time.Millisecond
	if got, want := meter.Mean(end), mean(byMillisecond); math.Abs(got-want) > 1e-9 {
		t.Errorf("mean is %v, want %v", got, want)
	}
	curve := meter.Curve(end, 1)
	if n := len(curve.Values); n < maxSteps/2 || n > maxSteps {
		t.Fatalf("the curve has %d steps", n)
	}
	step := int(curve.Step.Milliseconds())
	for i, got := range curve.Values {
		if want := mean(byMillisecond[i*step : min((i+1)*step, len(byMillisecond))]); math.Abs(got-want) > 1e-9 {
			t.Fatalf("step %d is %v, want %v", i, got, want)
		}
	}
}

func TestSecondsRoundsToTwoUnits(t *testing.T) {
	for seconds, want := range map[float64]string{0: "0s", 12.54: "12.5s", 59.97: "1m", 61: "1m1s", 3599.7: "1h", 6837: "1h54m", 86399: "1d", 262194: "3d1h"} {
		if got := Seconds(seconds); got != want {
			t.Errorf("Seconds(%v) = %s, want %s", seconds, got, want)
		}
	}
}
