package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func init() { register(sectionWork, newVolumeCommand) }

func newVolumeCommand(app *app) *cobra.Command {
	return noun("volume", "Show, move and delete the directories that outlast tasks",
		newVolumeListCommand(app), newVolumeCreateCommand(app), newVolumeMoveCommand(app), newVolumeDeleteCommand(app))
}

func newVolumeListCommand(app *app) *cobra.Command {
	request := &stintv1.ListVolumesRequest{}
	cmd := &cobra.Command{
		Use:               "list [ROLE|JOB]",
		Aliases:           []string{"ls"},
		Short:             "List volumes, with their nodes and the tasks that use them",
		Example:           "  stint volume list\n  stint volume list shop/prod/db\n  stint volume list --node n1",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(jobNames("")),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			request.Within = strings.TrimSuffix(optional(args), "/")
			volumes, err := client.Collect(c.Volumes(ctx, request))
			if err != nil {
				return err
			}
			return printList(app, volumes, "No volumes.", newTable("VOLUME", "NODE", "SIZE", "STATUS", "TASK", "DIRECTORY"), func(v *stintv1.Volume) []any {
				size, _ := wire.ToDisk("size", v.Size) // the server has checked it
				return []any{v.Name, v.Node, resource.Format(resource.Disk, size), v.Status, v.Task, v.Directory}
			})
		}),
	}
	cmd.Flags().StringVar(&request.Node, "node", "", "only those on this `node`")
	return app.completeNames(cmd)
}

func newVolumeCreateCommand(app *app) *cobra.Command {
	var node, size string
	cmd := &cobra.Command{
		Use:   "create ROLE/NAME",
		Short: "Create a volume that one job after another can use",
		Long: `Create a volume that belongs to no job. A job of one instance uses it with
"volumes: [{name: data, from: NAME}]". A job's own volumes need no such step.`,
		Example: "  stint volume create ml/corpus --node n1 --size 200GiB",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			role, name, named := strings.Cut(args[0], "/")
			if !named || node == "" || size == "" {
				return usagef("give the volume's name, node and size, as in: stint volume create ml/corpus --node n1 --size 200GiB")
			}
			amount, err := resource.ParseAmount(resource.Disk, size)
			if err != nil {
				return usagef("--size: %v", err)
			}
			if _, err := c.CreateVolume(ctx, &stintv1.CreateVolumeRequest{Role: role, Name: name, Node: node, Size: wire.FromDisk(amount)}); err != nil {
				return err
			}
			return app.printVolumeChange(args, "created", " on "+node)
		}),
	}
	cmd.Flags().StringVar(&node, "node", "", "the `node` to keep it on")
	cmd.Flags().StringVar(&size, "size", "", "the `disk` that it takes, such as 10GiB")
	return app.completeNames(cmd)
}

func newVolumeMoveCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "move VOLUME NODE",
		Short: "Switch to the copy of a volume that you have put on another node",
		Long: `Switch to the copy of a volume that you have put on another node. Stop its task,
copy its directory into the data directory of the other node's agent, and then run
this. An instance's volumes move together. The original stays, as a COPY, until you delete it.`,
		Example: "  stint volume move shop/prod/db/0/data n2",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			moved, err := c.MoveVolumes(ctx, &stintv1.MoveVolumesRequest{Volume: args[0], Node: args[1]})
			if err != nil {
				return err
			}
			return app.printVolumeChange(moved.Volumes, "moved", " to "+args[1])
		}),
	}
}

func newVolumeDeleteCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "delete VOLUME",
		Short: "Delete a volume and its data for good",
		Long: `Delete a volume and its data for good. With a job's name, delete all of its volumes.
A volume that a task uses, or is about to, is refused. An instance that waits for a
volume which is out of reach then starts with an empty one, on any node.`,
		Example: "  stint volume delete shop/prod/db/0/data\n  stint volume delete shop/dev/db",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			deleted, err := c.DeleteVolumes(ctx, &stintv1.DeleteVolumesRequest{Volume: args[0]})
			if err != nil {
				return err
			}
			return app.printVolumeChange(deleted.Volumes, "deleted", "")
		}),
	}
}

func (a *app) printVolumeChange(names []string, action, where string) error {
	return a.print(map[string]any{"volumes": append([]string{}, names...), "action": action}, func(w io.Writer) {
		for _, name := range names {
			linef(w, "volume %s %s%s", name, action, where)
		}
	})
}

// volumesText names some volumes for a line of facts, or returns "" if there are none or it cannot tell.
func volumesText(ctx context.Context, c *client.Client, request *stintv1.ListVolumesRequest) string {
	const most = 4
	request.PageSize = most
	page, _ := c.ListVolumes(ctx, request)
	var parts []string
	for _, v := range page.GetVolumes() {
		parts = append(parts, v.Name+" ("+v.Status+" on "+v.Node+")")
	}
	if len(parts) > 0 && page.GetNextPageToken() != "" {
		parts = append(parts, "and more in `stint volume list`")
	}
	return strings.Join(parts, ", ")
}
