package wire

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// FromQueues states a queue tree. The message shares its lists and maps.
func FromQueues(config *queue.Config) *stintv1.QueuesSpec {
	return &stintv1.QueuesSpec{
		Root: fromQueue(config.Root),
		Mappings: each(config.Mappings, func(m queue.Mapping) *stintv1.QueueMapping {
			return &stintv1.QueueMapping{User: m.User, Group: m.Group, Queue: m.Queue}
		}),
		MappingsOverride:   config.MappingsOverride,
		UserMaxRunningJobs: config.UserMaxRunningJobs,
	}
}

func fromQueue(spec queue.Spec) *stintv1.QueueSpec {
	message := &stintv1.QueueSpec{
		Name:                spec.Name,
		Capacity:            spec.Capacity.String(),
		Max:                 spec.Max.String(),
		Queues:              each(spec.Queues, fromQueue),
		Stopped:             spec.Stopped,
		Submit:              spec.Submit,
		Administer:          spec.Administer,
		Pools:               make(map[string]*stintv1.PoolShare, len(spec.Pools)),
		MaxJobs:             spec.MaxJobs,
		MaxTasks:            spec.MaxTasks,
		MaxRunningJobs:      spec.MaxRunningJobs,
		DefaultPool:         spec.DefaultPool,
		MaxPriority:         spec.MaxPriority,
		DefaultPriority:     spec.DefaultPriority,
		MinUserLimitPercent: fromDecimal(spec.MinUserLimitPercent),
		UserLimitFactor:     fromDecimal(spec.UserLimitFactor),
		Preemptible:         spec.Preemptible,
		PreemptUsers:        spec.PreemptUsers,
	}
	for pool, share := range spec.Pools {
		message.Pools[pool] = &stintv1.PoolShare{Capacity: share.Capacity.String(), Max: share.Max.String()}
	}
	if spec.Access != nil {
		message.PoolAccess = &stintv1.PoolAccess{Pools: spec.Access.Pools}
	}
	if spec.Ordering != nil {
		message.Ordering = new(spec.Ordering.String())
	}
	if message.DefaultResources = FromAmounts(spec.DefaultResources); spec.DefaultTimeLimit != nil {
		message.DefaultTimeLimit = durationpb.New(*spec.DefaultTimeLimit)
	}
	if spec.MaxTimeLimit != nil {
		message.MaxTimeLimit = durationpb.New(*spec.MaxTimeLimit)
	}
	if spec.MinRunTime != nil {
		message.MinRunTime = durationpb.New(*spec.MinRunTime)
	}
	return message
}

// ToQueues reads a queue tree.
func ToQueues(message *stintv1.QueuesSpec) (*queue.Config, error) {
	if message.GetRoot() == nil {
		return nil, refusal.Field("queues", "the tree has no root; give it one, with the queues below it")
	}
	root, err := toQueue(message.GetRoot())
	if err != nil {
		return nil, err
	}
	return &queue.Config{
		Root: root,
		Mappings: each(message.GetMappings(), func(m *stintv1.QueueMapping) queue.Mapping {
			return queue.Mapping{User: m.GetUser(), Group: m.GetGroup(), Queue: m.GetQueue()}
		}),
		MappingsOverride:   message.GetMappingsOverride(),
		UserMaxRunningJobs: message.GetUserMaxRunningJobs(),
	}, nil
}

func toQueue(message *stintv1.QueueSpec) (spec queue.Spec, err error) {
	share, err := toShare(message.GetCapacity(), message.GetMax())
	if err != nil {
		return spec, err
	}
	spec = queue.Spec{
		Name:            message.GetName(),
		Capacity:        share.Capacity,
		Max:             share.Max,
		Stopped:         message.GetStopped(),
		Submit:          message.GetSubmit(),
		Administer:      message.GetAdminister(),
		MaxJobs:         message.MaxJobs,
		MaxTasks:        message.MaxTasks,
		MaxRunningJobs:  message.MaxRunningJobs,
		DefaultPool:     message.DefaultPool,
		MaxPriority:     message.MaxPriority,
		DefaultPriority: message.DefaultPriority,
		Preemptible:     message.Preemptible,
		PreemptUsers:    message.PreemptUsers,
	}
	if message.GetPoolAccess() != nil {
		spec.Access = &queue.Access{Pools: message.GetPoolAccess().GetPools()}
	}
	if message.GetMinRunTime() != nil {
		spec.MinRunTime = new(message.GetMinRunTime().AsDuration())
	}
	if message.GetDefaultTimeLimit() != nil {
		spec.DefaultTimeLimit = new(message.GetDefaultTimeLimit().AsDuration())
	}
	if message.GetMaxTimeLimit() != nil {
		spec.MaxTimeLimit = new(message.GetMaxTimeLimit().AsDuration())
	}
	if spec.DefaultResources, err = ToAmounts("defaultResources", message.GetDefaultResources()); err != nil {
		return spec, err
	}
	if message.Ordering != nil {
		ordering, err := queue.ParseOrdering(message.GetOrdering())
		if err != nil {
			return spec, within("ordering", err)
		}
		spec.Ordering = &ordering
	}
	if spec.MinUserLimitPercent, err = toDecimal(message.MinUserLimitPercent); err != nil {
		return spec, within("minUserLimitPercent", err)
	}
	if spec.UserLimitFactor, err = toDecimal(message.UserLimitFactor); err != nil {
		return spec, within("userLimitFactor", err)
	}
	if spec.Pools, err = toPools(message.GetPools()); err != nil {
		return spec, err
	}
	for i, below := range message.GetQueues() {
		child, err := toQueue(below)
		if err != nil {
			return spec, within(fmt.Sprintf("queues[%d]", i), err)
		}
		spec.Queues = append(spec.Queues, child)
	}
	return spec, nil
}

func toPools(messages map[string]*stintv1.PoolShare) (pools map[string]queue.PoolShare, err error) {
	if len(messages) > 0 {
		pools = make(map[string]queue.PoolShare, len(messages))
	}
	for _, pool := range slices.Sorted(maps.Keys(messages)) {
		if pools[pool], err = toShare(messages[pool].GetCapacity(), messages[pool].GetMax()); err != nil {
			return nil, within("pools."+pool, err)
		}
	}
	return pools, nil
}

func toShare(capacity, maximum string) (share queue.PoolShare, err error) {
	if share.Capacity, err = queue.ParseCapacity(capacity); err != nil {
		return share, within("capacity", err)
	}
	if share.Max, err = queue.ParseMax(maximum); err != nil {
		return share, within("max", err)
	}
	return share, nil
}

func fromDecimal(d *queue.Decimal) *float64 {
	if d == nil {
		return nil
	}
	return new(float64(*d) / float64(queue.Whole))
}

func toDecimal(value *float64) (*queue.Decimal, error) {
	if value == nil {
		return nil, nil
	}
	d, err := queue.ParseDecimal(strconv.FormatFloat(*value, 'g', -1, 64))
	return &d, err
}

// within moves a refusal's place into the given field.
func within(field string, err error) error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok && refused.Field != "" {
		return refused.At(field + "." + refused.Field)
	}
	return refusal.Field(field, "%v", err)
}
