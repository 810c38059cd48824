package gpupack

import (
	"cmp"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

const (
	// maxTypical is how many kinds are weighed: one for each bit of a mask.
	maxTypical = 64
	// memory is how many tasks are counted before all counts are halved, so that
	// the mix follows a workload that changes.
	memory = 50_000
	// giveUp is how rare the tasks that fit a remainder may be before it is as
	// likely to stay empty as to be taken.
	giveUp = 0.05
	// These are how much it counts that a node's cpus or mem would run out before
	// its devices, beside not being able to take a task at all. Tasks that are only
	// likely come mixed, and light ones make up for heavy ones; those that wait come
	// in the order of their line, where like follows like.
	likelyHostWeight, waitingHostWeight = 0.2, 0.7
)

// Demand is what a task needs of a node. GPUs below One are a share of a device.
type Demand struct {
	CPUs, Mem, GPUs resource.Amount
}

// Kind is a demand, and a name for the nodes that its constraints allow.
type Kind struct {
	Demand
	Where string
}

// mix is the kinds of task that were seen most, in a form quick to weigh.
type mix struct {
	sizes      []size
	kinds      []Kind // by bit
	hostWeight float64
	// remainder is what a device is expected to leave unused for good, by what it has free.
	remainder [resource.One]float32
}

// size is the typical kinds that ask for the same amount of GPUs.
type size struct {
	gpus  resource.Amount
	kinds []typical
}

type typical struct {
	bit       uint64
	cpus, mem resource.Amount
	weight    float64
	// gpusPerCPU and gpusPerMem are 0 for a kind that needs none.
	gpusPerCPU, gpusPerMem float64
}

// newMix takes counts of which the given part are of tasks that wait.
func newMix(counts map[Kind]int, waiting float64) *mix {
	m := &mix{hostWeight: likelyHostWeight + waiting*(waitingHostWeight-likelyHostWeight)}
	for kind := range counts {
		m.kinds = append(m.kinds, kind)
	}
	slices.SortFunc(m.kinds, func(a, b Kind) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a.GPUs, b.GPUs),
			cmp.Compare(a.CPUs, b.CPUs), cmp.Compare(a.Mem, b.Mem), cmp.Compare(a.Where, b.Where))
	})
	m.kinds = m.kinds[:min(len(m.kinds), maxTypical)]
	total := 0
	for _, kind := range m.kinds {
		total += counts[kind]
	}
	for bit, kind := range m.kinds {
		at := slices.IndexFunc(m.sizes, func(s size) bool { return s.gpus == kind.GPUs })
		if at < 0 {
			at, m.sizes = len(m.sizes), append(m.sizes, size{gpus: kind.GPUs})
		}
		m.sizes[at].kinds = append(m.sizes[at].kinds, typical{
			bit: 1 << bit, cpus: kind.CPUs, mem: kind.Mem, weight: float64(counts[kind]) / float64(total),
			gpusPerCPU: ratio(kind.GPUs, kind.CPUs), gpusPerMem: ratio(kind.GPUs, kind.Mem),
		})
	}
	m.learnRemainders(counts)
	return m
}

func ratio(a, b resource.Amount) float64 {
	if b == 0 {
		return 0
	}
	return float64(a) / float64(b)
}

// learnRemainders follows a device that takes whichever share comes next and fits.
func (m *mix) learnRemainders(counts map[Kind]int) {
	var bySize [resource.One]int
	total := 0
	for kind, n := range counts {
		total += n
		if kind.GPUs < resource.One {
			bySize[kind.GPUs] += n
		}
	}
	var shares []int
	for free := 1; free < len(m.remainder) && total > 0; free++ {
		if bySize[free] > 0 {
			shares = append(shares, free)
		}
		weight := giveUp * float64(total)
		unused := weight * float64(free)
		for _, share := range shares {
			weight += float64(bySize[share])
			unused += float64(bySize[share]) * float64(m.remainder[free-share])
		}
		m.remainder[free] = float32(unused / weight)
	}
}

// stranded returns how much of a room's free GPUs the next tasks are expected
// to be unable to use. Only the kinds in the mask may run there.
func (m *mix) stranded(r *room, mask uint64) float64 {
	free := r.gpus()
	if free == 0 {
		return 0
	}
	stranded := float64(free)
	for _, share := range r.shares {
		stranded += float64(m.remainder[share])
	}
	cpus, mem := float64(r.cpus), float64(r.mem)
	for i := range m.sizes {
		usable := float64(r.usableBy(m.sizes[i].gpus))
		if usable == 0 {
			continue
		}
		for j := range m.sizes[i].kinds {
			kind := &m.sizes[i].kinds[j]
			if mask&kind.bit == 0 || kind.cpus > r.cpus || kind.mem > r.mem {
				continue
			}
			fed := usable
			if most := cpus * kind.gpusPerCPU; most > 0 && most < fed {
				fed = most
			}
			if most := mem * kind.gpusPerMem; most > 0 && most < fed {
				fed = most
			}
			stranded -= kind.weight * (usable - m.hostWeight*(usable-fed))
		}
	}
	return stranded
}
