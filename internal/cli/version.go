package cli

import (
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func init() { register(sectionOther, newVersionCommand) }

// version returns the release of this binary, as the Go toolchain stamped it.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func newVersionCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print this binary's release",
		Long:    `Print this binary's release. "stint status" gives the server's.`,
		Example: "  stint version",
		Args:    arguments,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return app.print(map[string]string{"version": version(), "go": runtime.Version(), "platform": platform}, func(w io.Writer) {
				linef(w, "stint %s (%s, %s)", version(), runtime.Version(), platform)
			})
		},
	}
}
