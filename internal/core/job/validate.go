package job

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// Bounds on a job as a whole.
const (
	MaxGangSize     = 10_000
	MaxTitleBytes   = 1024
	MaxDependencies = 1000
	MaxDuration     = 10 * 365 * 24 * time.Hour
	maxBatchSizes   = 100
)

// Validate checks all that does not depend on a cluster, but for a cron
// schedule's text. Refusals point at fields as users write them.
func (s *Spec) Validate() error {
	if err := s.Key.Validate(); err != nil {
		return err
	}
	if s.Kind != Service && s.Kind != Batch && s.Kind != Cron {
		return refusal.Field("kind", "kind %.40q is unknown; use service, batch or cron", s.Kind)
	}
	if err := cmp.Or(s.validateGroups(), s.validateBindings()); err != nil {
		return err
	}
	if title := s.Policy.Title; len(title) > MaxTitleBytes {
		return refusal.Field("title", "the title is %d bytes long; shorten it to %d", len(title), MaxTitleBytes)
	}
	fewest := 1
	if s.Kind == Service {
		fewest = 0
	}
	if err := checkRange("instances", s.Instances, fewest, MaxInstances); err != nil {
		return err
	}
	return cmp.Or(s.validateKind(), s.validateTopology(), s.validateAfter(), s.validateBatch(), s.Policy.Update.validate(), s.validateAvailability())
}

func (s *Spec) validateKind() error {
	p := &s.Policy
	switch {
	case p.MaxFailures == 0 || p.MaxFailures < -1 || p.MaxFailures > math.MaxInt32:
		return refusal.Field("maxFailures", "maxFailures is %d; use 1 for a single try, more for retries, or -1 for no end", p.MaxFailures)
	case s.Kind == Service && p.Gang:
		return refusal.Field("gang", "a service cannot be a gang; use kind batch")
	case s.Kind != Service && len(s.UpdateOnly) > 0:
		return refusal.Field("update.instances", "only a service can be updated in part; remove the field")
	case p.Gang && s.Instances > MaxGangSize:
		return refusal.Field("instances", "a gang of %d is above the limit of %d instances; make it smaller", s.Instances, MaxGangSize)
	case s.Kind != Cron && p.Cron != CronPolicy{}:
		return refusal.Field("schedule", "a %s has no schedule; use kind cron", s.Kind)
	case s.Kind == Cron && p.Cron.Schedule == "":
		return refusal.Field("schedule", "a cron job needs a schedule, such as \"0 3 * * *\"")
	case s.Kind == Cron && p.Cron.OnOverlap != OverlapKill && p.Cron.OnOverlap != OverlapSkip:
		return refusal.Field("onOverlap", "onOverlap %.40q is unknown; use kill or skip", p.Cron.OnOverlap)
	}
	return nil
}

func (p UpdatePolicy) validate() error {
	switch {
	case p.Strategy != "" && p.Strategy != Window && p.Strategy != Batches:
		return refusal.Field("update.strategy", "strategy %.40q is unknown; use window or batches", p.Strategy)
	case len(p.Batch) == 0 || len(p.Batch) > maxBatchSizes:
		return refusal.Field("update.batch", "update.batch has %d sizes; give from 1 to %d", len(p.Batch), maxBatchSizes)
	case p.Strategy == Window && (len(p.Batch) > 1 || p.PauseAfterBatch):
		return refusal.Field("update.strategy", "a window has one size and no pauses; use strategy batches")
	case p.Deadline <= 0 || p.Deadline < p.Watch:
		return refusal.Field("update.deadline", "no instance could be watched for %s within the deadline of %s; lengthen update.deadline or shorten update.watch", p.Watch, p.Deadline)
	}
	for _, size := range p.Batch {
		if err := checkRange("update.batch", size, 1, MaxInstances); err != nil {
			return err
		}
	}
	return cmp.Or(
		checkDuration("update.watch", p.Watch, 0),
		checkDuration("update.deadline", p.Deadline, 0),
		checkDuration("update.pulse", p.Pulse, 0),
		checkRange("update.maxInstanceFailures", p.MaxInstanceFailures, 0, MaxInstances),
		checkRange("update.maxFailedInstances", p.MaxFailedInstances, 0, MaxInstances),
	)
}

// Validate checks what does not depend on the number of instances.
func (a Availability) Validate() error {
	if err := cmp.Or(
		checkRange("availability.maxDown", a.MaxDown, 0, MaxInstances),
		checkRange("availability.minUp", a.MinUp, 0, MaxInstances),
		checkRange("availability.surge", a.Surge, 0, MaxInstances),
		checkDuration("availability.upFor", a.UpFor, 0),
	); err != nil {
		return err
	}
	switch {
	case a.MinUpPercent < 0 || a.MinUpPercent > 100_00:
		return refusal.Field("availability.minUp", "availability.minUp must be from 0%% to 100%%")
	case a.MaxDown > 0 && a.MinUp+a.MinUpPercent > 0 || a.MinUp > 0 && a.MinUpPercent > 0:
		return refusal.Field("availability", "availability has more than one bound; keep either maxDown or minUp")
	case a.Surge > 0 && a.MaxDown+a.MinUp+a.MinUpPercent > 0:
		return refusal.Field("availability", "maxDown: 0 and surge keep every instance up; remove the other bound, or remove them")
	}
	return nil
}

func (s *Spec) validateAvailability() error {
	a := s.Policy.Availability
	if err := a.Validate(); err != nil {
		return err
	}
	switch {
	case a.StartsFirst() && s.Kind != Service:
		return refusal.Field("availability", "maxDown: 0 starts a new task beside the old one, which would do a %s job's work twice; use 1 or more", s.Kind)
	case a.StartsFirst() && s.Config.AtMostOnce:
		return refusal.Field("availability", "maxDown: 0 starts a new task beside the old one, which atMostOnce forbids; keep one of the two")
	case !a.StartsFirst() && !s.Config.EveryNode && s.Instances > 0 && !s.Policy.Gang && a.AllowedDown(s.Instances, 1) < 1:
		return refusal.Field("availability",
			"availability keeps all %d instances up, so it allows no eviction and no update or drain could proceed; lower minUp, add instances, or use maxDown: 0 to start new tasks first", s.Instances)
	}
	return nil
}

func item(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }

func checkRange[N int | int64](field string, n, least, most N) error {
	if n < least || n > most {
		return refusal.Field(field, "%s is %d; it must be from %d to %d", field, n, least, most)
	}
	return nil
}

func checkCount(field string, n, most int) error {
	if n > most {
		return refusal.Field(field, "%s has %d entries; the limit is %d", field, n, most)
	}
	return nil
}

func checkDuration(field string, d, least time.Duration) error {
	if d < least || d > MaxDuration {
		return refusal.Field(field, "%s is %s; it must be from %s to ten years", field, d, least)
	}
	return nil
}
