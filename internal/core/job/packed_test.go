package job

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAPackedSetIsWholeAndSmall(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, density := range []float64{0, 0.001, 0.5, 0.999, 1} {
		var set Instances
		for n := range uint32(MaxInstances) {
			if random.Float64() < density {
				set.Append(n)
			}
		}
		packed := set.Pack()
		if !slices.Equal(packed.Unpack(), set) || packed.Bytes() > min(MaxInstances/8, spanBytes*len(set)) {
			t.Errorf("%d spans take %d bytes, and come back as %d", len(set), packed.Bytes(), len(packed.Unpack()))
		}
		for range 1000 {
			if n := random.Uint32N(MaxInstances + 10_000); packed.Contains(n) != set.Contains(n) {
				t.Fatalf("at a density of %v it is wrong about %d", density, n)
			}
		}
	}
}
