package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

func init() { register(sectionWork, newNoticesCommand) }

func newNoticesCommand(app *app) *cobra.Command {
	request := &stintv1.StreamNoticesRequest{}
	var line string
	cmd := &cobra.Command{
		Use:   "notices",
		Short: "Print the starts and ends that your jobs asked you to be told of",
		Long: `Print your own notices, oldest first. A job gives them if it states notify. With --run,
a shell line runs on this machine for each, and finds it in STINT_JOB, STINT_STATE and
STINT_MESSAGE. The JSON form is an array, or with --follow one notice to a line.`,
		Example: `  stint notices
  stint notices -f --new --run 'notify-send "$STINT_JOB" "$STINT_STATE"'`,
		Args: arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, _ []string) error {
			var all []*stintv1.Notice
			for batch, err := range c.Notices(ctx, request) {
				if err != nil {
					return err
				}
				for _, notice := range batch.Notices {
					if app.format == formatJSON && !request.Follow {
						all = append(all, notice)
					} else if err := app.printNotice(notice); err != nil {
						return err
					}
					if line != "" {
						app.runFor(ctx, notice, line)
					}
				}
			}
			return app.print(plainList(all), func(io.Writer) {})
		}),
	}
	cmd.Flags().BoolVarP(&request.Follow, "follow", "f", false, "go on with notices as they come")
	cmd.Flags().BoolVar(&request.OnlyNew, "new", false, "leave out those that have already come")
	cmd.Flags().Uint64Var(&request.After, "after", 0, "start after the notice of this `number`")
	cmd.Flags().StringVar(&line, "run", "", "run this shell `line` for each notice")
	return cmd
}

func (a *app) printNotice(n *stintv1.Notice) error {
	if a.format == formatJSON {
		return json.NewEncoder(a.stdout).Encode(plain{n})
	}
	_, err := fmt.Fprintf(a.stdout, "%-7d %s  %s\n", n.Number, n.Time.AsTime().Local().Format(time.DateTime), printable(joinText(": ", joinText(" ", n.Job, n.Title, n.State), n.Message)))
	return err
}

// runFor passes a notice in variables, so that its text never meets the shell's parser.
func (a *app) runFor(ctx context.Context, n *stintv1.Notice, line string) {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
	cmd.Env = append(os.Environ(), "STINT_JOB="+n.Job, "STINT_STATE="+n.State, "STINT_MESSAGE="+printable(n.Message))
	cmd.Stdout, cmd.Stderr = a.stderr, a.stderr
	if err := cmd.Run(); err != nil {
		a.notef("warning: --run failed for notice %d: %v", n.Number, err)
	}
}
