package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/internal/compat/slurm"
)

func init() { register(sectionOther, newSlurmCommand) }

func newSlurmCommand(app *app) *cobra.Command {
	install := &cobra.Command{
		Use:   "install DIR",
		Short: "Link sbatch, srun, squeue and the others to this program",
		Long: `Link ` + strings.Join(slurm.Commands(), ", ") + `
to this program, in a directory that is made if need be. Put it on PATH.
If the directory has another program of one of those names, nothing is changed.`,
		Example: "  stint slurm install ~/.local/bin",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			if strings.Contains(self, "/go-build") {
				return fmt.Errorf("%s goes when `go run` ends, and the links would lead nowhere; install stint first", self)
			}
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			if err := slurm.Install(dir, self); err != nil {
				return err
			}
			return app.print(map[string]any{"dir": dir, "commands": slurm.Commands()}, func(w io.Writer) {
				linef(w, "linked %s in %s", strings.Join(slurm.Commands(), ", "), dir)
			})
		},
	}
	gpus := &cobra.Command{
		Use: slurm.GPUsCommand, Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(2),
		RunE: func(_ *cobra.Command, args []string) error { return slurm.ExecOnGPUs(args[0], args[1:]) },
	}
	return noun("slurm", "Use Slurm's commands with Stint", install, gpus)
}
