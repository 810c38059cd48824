package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/spec"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func init() { register(sectionWork, newRunCommand) }

// runFlags are the parts of a job that need reading before they go into it.
type runFlags struct {
	job, role, resources string
	amounts              map[string]*string
	detach, here, rerun  bool
}

func newRunCommand(app *app) *cobra.Command {
	batch := job.NewSpec(job.Key{}, job.Batch)
	// Its output is its result, so the node keeps enough for a reader that falls far behind.
	batch.Config.Logs = job.Logs{Files: 4, FileBytes: 256 << 20}
	flags := runFlags{amounts: map[string]*string{}}
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run one task, show its output and exit with its code",
		Long: `Run one batch task, show its output and exit with its code. The command runs as
it is, without a shell, in an empty sandbox and without standard input. The node
keeps up to 1GiB of each output stream; a reader that falls further behind is told.
Ctrl-C or a hang-up kills the job.

With --here it has your directory, which the node must have too, your environment
and standard input, and a terminal if you have one.

A task that is preempted or loses its node starts again only if its output goes
to a terminal, without --here. Elsewhere the output would be doubled, so it fails.

With -o json the task's output goes to standard error, and the ended task is the result.`,
		Example: `  stint run -- sh -c 'echo hi; exit 3'
  stint run --here --gpus 1 -- python3 train.py
  stint run --cpus 4 --mem 8GiB --gpus 1 --queue train --time-limit 2h -- python3 /data/train.py
  stint run --detach --job ml/dev/prepare -- /data/prepare.sh`,
		Args: arguments,
	}
	cmd.RunE = app.online(func(ctx context.Context, c *client.Client, args []string) error {
		batch.Config.Command.Args = args
		batch.UseQueuePriority = !cmd.Flags().Changed("priority")
		if at := slices.IndexFunc(batch.Config.Ports, job.IsPortNumber); at >= 0 {
			return usagef("--port takes names, such as http, and the task is told their numbers; for the fixed port %s apply a document with ports: [{name: http, number: %[1]s}]", batch.Config.Ports[at])
		}
		var err error
		if batch.Config.Resources, err = flags.quantities(); err != nil {
			return err
		}
		if batch.Key, err = flags.key(ctx, c, args[0]); err != nil {
			return err
		}
		if flags.here {
			if err := app.takeSurroundings(&batch.Config.Template); err != nil {
				return err
			}
		}
		_, watched := terminalOf(app.output())
		batch.Config.Attached = flags.here && !flags.detach
		batch.Policy.NoRerun = !flags.detach && !flags.rerun && (flags.here || !watched)
		r := &oneRun{follower: follower{app: app, c: c}, key: batch.Key.String(), spec: &batch, seen: map[string]bool{}}
		if flags.job != "" {
			if err := r.skipEarlierRuns(ctx); err != nil {
				return err
			}
		}
		documents := wire.FromDocuments([]document.Document{{Job: &batch}})
		if !flags.detach {
			return r.run(ctx, documents)
		}
		if err := r.submit(ctx, documents); err != nil {
			return err
		}
		return app.print(map[string]string{"job": r.key}, func(w io.Writer) { linef(w, "%s", r.key) })
	})
	set, config := cmd.Flags(), &batch.Config
	set.SetInterspersed(false)
	set.StringVar(&flags.job, "job", "", "the job's `name`, as role/environment/name; unset, one is made up")
	set.StringVar(&flags.role, "role", "", "the role of a made-up name; unset, your user name")
	set.StringVar(&flags.resources, "resources", "", "what the task needs, as in \"cpus:2;mem:4GiB\"")
	for name, example := range map[string]string{resource.CPUs: "0.5", resource.Mem: "4GiB", resource.Disk: "10GiB", resource.GPUs: "1 or 0.25"} {
		flags.amounts[name] = set.String(name, "", fmt.Sprintf("the `amount` of %s, such as %s", name, example))
	}
	set.StringVarP(&config.Queue, "queue", "q", "", "the leaf queue to run in")
	set.StringVar(&config.Pool, "pool", "", "the pool of nodes to run in")
	set.StringVar((*string)(&config.Tier), "tier", string(config.Tier), "production, preemptible or revocable")
	set.IntVar(&config.Priority, "priority", 0, "higher goes first within the queue")
	set.StringVar(&config.Image, "image", "", "a container image to run in")
	set.StringSliceVar(&config.Ports, "port", nil, "assign ports with these `names`")
	set.VarP((*pairsFlag)(&config.Env), "env", "e", "set a variable; may be repeated")
	set.Var((*durationFlag)(&config.TimeLimit), "time-limit", "fail the task if it runs longer")
	set.Var((*durationFlag)(&config.KillGrace), "kill-grace", "the time between SIGTERM and SIGKILL")
	set.BoolVarP(&flags.detach, "detach", "d", false, "print the job's name and return at once")
	set.BoolVar(&flags.here, "here", false, "run in this directory, with this environment, input and terminal")
	set.StringVar(&config.Workdir, "workdir", "", "start in this `directory` of the node")
	set.BoolVar(&flags.rerun, "rerun", false, "start again after a preemption or a lost node, even into a pipe or file")
	for _, other := range []string{"workdir", "image", "rerun"} {
		cmd.MarkFlagsMutuallyExclusive("here", other)
	}
	cmd.MarkFlagsMutuallyExclusive("job", "role")
	completeFlag(cmd, "tier", string(job.Production), string(job.Preemptible), string(job.Revocable))
	return app.completeNames(cmd)
}

// quantities returns --resources, overridden by the flags of single resources.
func (f *runFlags) quantities() (resource.Quantities, error) {
	quantities := resource.Quantities{}
	if f.resources != "" {
		listed, err := spec.ParseQuantities(f.resources)
		if err != nil {
			return nil, fmt.Errorf("--resources: %w", err)
		}
		maps.Copy(quantities, listed)
	}
	for name, text := range f.amounts {
		if *text == "" {
			continue
		}
		var err error
		if quantities[name], err = resource.ParseAmount(name, *text); err != nil {
			return nil, fmt.Errorf("--%s: %w", name, err)
		}
	}
	return quantities.Add(nil), nil
}

func (f *runFlags) key(ctx context.Context, c *client.Client, program string) (job.Key, error) {
	if f.job != "" {
		return job.ParseKey(f.job)
	}
	role := f.role
	if role == "" {
		reply, err := c.GetIdentity(ctx, &stintv1.GetIdentityRequest{})
		if err != nil {
			return job.Key{}, err
		}
		if role = reply.Identity.GetUser(); job.CheckName("", "role", role) != nil {
			return job.Key{}, fmt.Errorf("your user name %q cannot be a role's; name a role of yours with --role", role)
		}
	}
	word := regexp.MustCompile(`\w{1,32}`).FindString(path.Base(program))
	key := job.Key{Role: role, Env: "run", Name: joinText("-", word, strings.ToLower(rand.Text()[:8]))}
	return key, key.Validate()
}
