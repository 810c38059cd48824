package result

import "time"

// Curve is a quantity's mean over each of equal steps of time. The last step
// may be cut short by the end of the run.
type Curve struct {
	Step   time.Duration
	Values []float64
}

// maxSteps bounds a curve, which then has at least half as many.
const maxSteps = 512

// Meter follows a quantity over a run of unknown length in bounded memory: when
// its steps run out, they double in length. The zero value is 0 from time 0.
type Meter struct {
	value int64
	since time.Duration
	// doublings is how often a step has doubled from one millisecond.
	doublings int
	areas     []float64
}

// Add changes the quantity from now on.
func (m *Meter) Add(now time.Duration, change int64) {
	m.advance(now)
	m.value += change
}

// Value returns the quantity as it stands.
func (m *Meter) Value() int64 { return m.value }

func (m *Meter) step() time.Duration { return time.Millisecond << m.doublings }

func (m *Meter) advance(now time.Duration) {
	if now == m.since {
		return
	}
	if m.areas == nil {
		m.areas = make([]float64, maxSteps)
	}
	for (now-1)/m.step() >= maxSteps {
		for i := range maxSteps / 2 {
			m.areas[i] = m.areas[2*i] + m.areas[2*i+1]
		}
		clear(m.areas[maxSteps/2:])
		m.doublings++
	}
	for step := m.step(); m.value != 0 && m.since < now; {
		i := m.since / step
		until := min(now, m.since-m.since%step+step)
		// The conversion keeps a compiler from fusing this into the sum, which rounds differently.
		m.areas[i] += float64(float64(m.value) * float64(until-m.since))
		m.since = until
	}
	m.since = now
}

// Mean returns the quantity's mean from 0 to end.
func (m *Meter) Mean(end time.Duration) float64 {
	if end == 0 {
		return float64(m.value)
	}
	m.advance(end)
	var sum float64
	for _, area := range m.areas {
		sum += area
	}
	return sum / float64(end)
}

// Curve returns the quantity from 0 to end, in the given unit.
func (m *Meter) Curve(end time.Duration, unit float64) Curve {
	m.advance(end)
	curve := Curve{Step: m.step()}
	for i, from := 0, time.Duration(0); from < end; i, from = i+1, from+curve.Step {
		curve.Values = append(curve.Values, m.areas[i]/float64(min(curve.Step, end-from))/unit)
	}
	return curve
}
