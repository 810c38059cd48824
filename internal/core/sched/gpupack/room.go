package gpupack

import (
	"slices"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

// room is what a node has free, without the identity of its devices.
type room struct {
	cpus, mem resource.Amount
	whole     int               // untouched devices
	shares    []resource.Amount // what is left of the others, ascending
}

func (r *room) set(cpus, mem resource.Amount, devices []resource.Amount) {
	*r = room{cpus: max(cpus, 0), mem: max(mem, 0), shares: r.shares[:0]}
	for _, free := range devices {
		if free >= resource.One {
			r.whole++
		} else if free > 0 {
			r.shares = append(r.shares, free)
		}
	}
	slices.Sort(r.shares)
}

func (r *room) gpus() resource.Amount { return r.usableBy(1) }

// usableBy returns the free GPUs on devices that a task of this size could take.
func (r *room) usableBy(gpus resource.Amount) resource.Amount {
	usable := resource.Amount(r.whole) * resource.One
	if gpus >= resource.One {
		if usable < gpus {
			return 0
		}
		return usable
	}
	for _, share := range r.shares {
		if share >= gpus {
			usable += share
		}
	}
	return usable
}

// after sets r to what a demand leaves of before, if a share goes to a device
// that has so much free.
func (r *room) after(before *room, demand Demand, free resource.Amount) {
	*r = room{before.cpus - demand.CPUs, before.mem - demand.Mem, before.whole, append(r.shares[:0], before.shares...)}
	switch {
	case demand.GPUs%resource.One == 0:
		r.whole -= int(demand.GPUs / resource.One)
	case free >= resource.One:
		r.whole--
		r.shares = append(r.shares, resource.One-demand.GPUs)
	default:
		r.shares[slices.Index(r.shares, free)] -= demand.GPUs
	}
}

// fingerprint is equal for equal rooms, and never zero.
func (r *room) fingerprint(mask uint64) uint64 {
	sum := stir(stir(stir(stir(0, mask), uint64(r.cpus)), uint64(r.mem)), uint64(r.whole))
	for _, share := range r.shares {
		sum = stir(sum, uint64(share))
	}
	return sum | 1
}

func stir(sum, value uint64) uint64 {
	sum = (sum ^ value ^ 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
	sum = (sum ^ sum>>29) * 0x94d049bb133111eb
	return sum ^ sum>>32
}
