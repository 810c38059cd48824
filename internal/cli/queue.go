package cli

import "github.com/spf13/cobra"

func init() { register(sectionShare, newQueueCommand) }

func newQueueCommand(*app) *cobra.Command {
	return noun("queue", "Show and check the queue tree")
}
