package cli

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

// A shell is waiting, so completion gives up early and keeps its list short.
const (
	completionTimeout = 2 * time.Second
	maxCompletions    = 1000
)

// nameSource lists the names of one kind of thing that start with prefix.
type nameSource func(ctx context.Context, c *client.Client, prefix string) []string

// complete offers a source's names for a flag, or for any argument.
func (a *app) complete(source nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var names []string
		_ = a.withClient(func(c *client.Client) error { // with no cluster there is just nothing to offer
			names = source(ctx, c, prefix)
			return nil
		})
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFirst offers a source's names for the first argument alone.
func (a *app) completeFirst(source nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.complete(source)(cmd, args, prefix)
	}
}

// completeNames offers names for whichever of the usual flags the command has.
func (a *app) completeNames(cmd *cobra.Command) *cobra.Command {
	for flag, source := range map[string]nameSource{"job": jobNames(""), "queue": queueNames, "node": nodeNames, "role": roleNames} {
		if cmd.Flags().Lookup(flag) != nil {
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, a.complete(source)))
		}
	}
	return cmd
}

func namesWith[T any](prefix string, items iter.Seq2[T, error], name func(T) string) []string {
	var names []string
	for item, err := range items {
		if err != nil || len(names) == maxCompletions {
			break
		}
		if strings.HasPrefix(name(item), prefix) {
			names = append(names, name(item))
		}
	}
	return names
}

// jobNames lists the jobs of one kind, or of any for "".
func jobNames(kind string) nameSource {
	return func(ctx context.Context, c *client.Client, prefix string) []string {
		return namesWith(prefix, c.Jobs(ctx, &stintv1.ListJobsRequest{Kind: kind, Search: prefix}), (*stintv1.Job).GetJob)
	}
}

func nodeNames(ctx context.Context, c *client.Client, prefix string) []string {
	return namesWith(prefix, c.Nodes(ctx, &stintv1.ListNodesRequest{}), (*stintv1.Node).GetName)
}

func roleNames(ctx context.Context, c *client.Client, prefix string) []string {
	return namesWith(prefix, c.Roles(ctx, &stintv1.ListRolesRequest{}), (*stintv1.Role).GetRole)
}

func queueNames(ctx context.Context, c *client.Client, prefix string) []string {
	tree, _ := c.GetQueueTree(ctx, &stintv1.GetQueueTreeRequest{})
	var names []string
	for _, queue := range tree.GetQueues() {
		if strings.HasPrefix(queue.Path, prefix) {
			names = append(names, queue.Path)
		}
	}
	return names
}
