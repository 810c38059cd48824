package slurm

// This file maps Slurm's users, accounts and partitions onto users, roles, queues and pools.

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// defaultPartition is the nodes that are in no pool.
const defaultPartition = "default"

func partitionOf(pool string) string { return cmp.Or(pool, defaultPartition) }

func accountOf(queue string) string { return queue[strings.LastIndexByte(queue, '.')+1:] }

func qosOf(tier string) string {
	if tier == string(job.Preemptible) {
		return "normal"
	}
	return tier
}

func (c *command) identity(ctx context.Context) (*stintv1.Identity, error) {
	reply, err := c.api.GetIdentity(ctx, &stintv1.GetIdentityRequest{})
	return reply.GetIdentity(), err
}

// users returns those that a command's options name. Scripts write -u $USER for
// themselves, so the Unix name stands for the token's user too.
func (c *command) users(ctx context.Context, options syntax.Options) ([]string, error) {
	users := options.List("user")
	own := []string{strconv.Itoa(os.Getuid()), os.Getenv("USER")}
	if account, err := user.Current(); err == nil {
		own = append(own, account.Username)
	}
	if !options.Has("me") && !slices.ContainsFunc(users, func(name string) bool { return slices.Contains(own, name) }) {
		return users, nil
	}
	identity, err := c.identity(ctx)
	return append(users, identity.GetUser()), err
}

// role returns the one that a job is submitted in.
func (c *command) role(ctx context.Context, identity *stintv1.Identity, account string) (string, error) {
	ownJob, _, _ := strings.Cut(os.Getenv("STINT_JOB"), "/")
	if role := cmp.Or(os.Getenv("STINT_ROLE"), ownJob); role != "" {
		return role, nil
	}
	name := identity.GetUser()
	if identity.GetAdmin() && job.CheckName("", "role", name) == nil {
		return name, nil
	}
	var roles []string
	for role, err := range c.api.Roles(ctx, &stintv1.ListRolesRequest{PageSize: 5000}) {
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(role.GetMembers(), func(member string) bool {
			group, isGroup := strings.CutPrefix(member, "group:")
			return member == name || member == "*" || isGroup && slices.Contains(identity.GetGroups(), group)
		}) {
			roles = append(roles, role.GetRole())
		}
	}
	switch {
	case slices.Contains(roles, name):
		return name, nil
	case slices.Contains(roles, account):
		return account, nil
	case len(roles) == 1:
		return roles[0], nil
	case len(roles) == 0:
		return "", fmt.Errorf("user %s is a member of no role; ask an administrator to add them to one", name)
	}
	return "", fmt.Errorf("user %s is a member of several roles; set STINT_ROLE to one of %.200s", name, strings.Join(roles, ", "))
}

// destination is where -p and -A send a job. What is empty is left to the queue tree.
type destination struct {
	pool, queue string
	// partition is set if the user called the queue one.
	partition string
}

func (c *command) destination(ctx context.Context, options syntax.Options) (d destination, err error) {
	partitions, account := syntax.SplitList(options.Get("partition")), options.Get("account")
	if len(partitions) == 0 && account == "" {
		return d, nil
	}
	tree, err := c.api.GetQueueTree(ctx, &stintv1.GetQueueTreeRequest{})
	if err != nil {
		return d, err
	}
	known := slices.IndexFunc(partitions, func(name string) bool {
		return name == defaultPartition || slices.Contains(tree.GetPools(), name) || leafNamed(tree, name) != ""
	})
	switch {
	case len(partitions) == 0:
	case known < 0:
		return d, fmt.Errorf("Invalid partition name specified: %.60q; `sinfo` lists them, and SBATCH_PARTITION overrides a script's", options.Get("partition")) //nolint:staticcheck // Slurm's words
	case slices.Contains(tree.GetPools(), partitions[known]):
		d.pool = partitions[known]
	case partitions[known] != defaultPartition:
		d.queue, d.partition = leafNamed(tree, partitions[known]), partitions[known]
	}
	if len(partitions) > 1 {
		c.notef("a job waits in one partition, which is %s", partitions[known])
	}
	switch queue := leafNamed(tree, account); {
	case account == "":
	case queue == "" && len(tree.GetQueues()) <= 2:
		c.notef("--account=%.60s is ignored: the cluster has only one queue", account)
	case queue == "":
		return d, fmt.Errorf("Invalid account specified: %.60q is not one leaf queue; `sacctmgr list account` lists them", account) //nolint:staticcheck // Slurm's words
	case d.queue != "" && d.queue != queue:
		c.notef("--partition=%s is ignored: it and --account both name a queue", d.partition)
		d.queue, d.partition = queue, ""
	default:
		d.queue = queue
	}
	return d, nil
}

// leafNamed returns the path of the one leaf that has a name or path, or "".
func leafNamed(tree *stintv1.GetQueueTreeResponse, name string) (path string) {
	matches := 0
	for _, q := range tree.GetQueues() {
		switch {
		case !q.GetLeaf():
		case q.GetPath() == name || q.GetPath() == "root."+name:
			return q.GetPath()
		case strings.EqualFold(accountOf(q.GetPath()), name):
			path, matches = q.GetPath(), matches+1
		}
	}
	if matches > 1 {
		return ""
	}
	return path
}

// queueSettings returns a queue with the settings that it inherits. Without a path, it is root.default, or else root.
func (c *command) queueSettings(ctx context.Context, path string) (*stintv1.QueueSpec, error) {
	reply, err := c.api.GetQueueConfig(ctx, &stintv1.GetQueueConfigRequest{})
	settings, q := new(stintv1.QueueSpec), reply.GetConfig().GetRoot()
	for names := strings.Split(cmp.Or(path, "root.default"), ".")[1:]; q != nil; names = names[1:] {
		settings.MaxTimeLimit, settings.DefaultTimeLimit = cmp.Or(q.MaxTimeLimit, settings.MaxTimeLimit), cmp.Or(q.DefaultTimeLimit, settings.DefaultTimeLimit)
		settings.DefaultPool = cmp.Or(q.DefaultPool, settings.DefaultPool)
		i := slices.IndexFunc(q.GetQueues(), func(child *stintv1.QueueSpec) bool { return len(names) > 0 && child.GetName() == names[0] })
		if i < 0 {
			break
		}
		q = q.GetQueues()[i]
	}
	return settings, err
}
