package spec

import (
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

func quotaType() strict.Type[document.Quota] {
	type q = document.Quota
	return strict.Object(nil,
		kindField[q](kindQuota),
		strict.NewField("role", strict.String(), func(q *q) *string { return &q.Role },
			"The role that it applies to.").Required(),
		strict.NewField("quota", limits(), func(q *q) *resource.Limits { return &q.Quota },
			"How much production work the role may submit. It covers cpus, mem and disk, which are 0 if left out, and any other resource that it names."),
		strict.NewField("limit", limits(), func(q *q) *resource.Limits { return &q.Limit },
			"The most that the role runs at once, in any tier; more work waits. A resource that is left out is unlimited."),
	)
}

func roleType() strict.Type[document.Role] {
	type r = document.Role
	return strict.Object(nil,
		kindField[r](kindRole),
		strict.NewField("role", strict.String(), func(r *r) *string { return &r.Name },
			"The role's name.").Required(),
		strict.NewField("members", strict.List(strict.String()), func(r *r) *[]string { return &r.Members },
			"Who may act as the role: users, and groups written as group:NAME."),
		strict.NewField("account", strict.String(), func(r *r) *string { return &r.Account },
			"The Unix account that its tasks run as."),
		strict.NewField("maxTasks", strict.Int(), func(r *r) *int { return &r.MaxTasks },
			"The most unfinished tasks that it may have; more are refused. Unset or 0, it is 1,200,000."),
		strict.NewField("maxJobs", strict.Int(), func(r *r) *int { return &r.MaxJobs },
			"The most unfinished jobs that it may have; more are refused. Unset or 0, it is 200,000."),
		strict.NewField("maxStorage", size(), func(r *r) *int64 { return &r.MaxStorage },
			"The most that its jobs, with their text, versions and instances, may take on the servers. Unset or 0, it is 512MiB."),
	)
}
