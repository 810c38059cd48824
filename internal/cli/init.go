package cli

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stint-scheduler/stint/examples"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/spec"
)

func init() {
	register(sectionOther, newInitCommand)
	register(sectionOther, newSchemaCommand)
}

//go:embed starters
var starters embed.FS

func newInitCommand(app *app) *cobra.Command {
	var kind string
	var allExamples bool
	cmd := &cobra.Command{
		Use:   "init [FILE|-]",
		Short: "Write a starter file",
		Long: `Write a commented document that can be applied as it is, to stint.yaml or the given
file. With --examples, write the quickstart and the other examples to a new folder,
named examples unless you give a name. What exists is never replaced.`,
		Example: "  stint init && stint apply stint.yaml\n  stint init --kind cron report.yaml\n  stint init --kind queues -\n  stint init --examples && stint dev examples/quickstart",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			if allExamples {
				if cmd.Flags().Changed("kind") || optional(args) == "-" {
					return usagef("--examples writes a folder, so it takes neither --kind nor -")
				}
				return app.writeExamples(cmp.Or(optional(args), "examples"))
			}
			text, err := starters.ReadFile("starters/" + strings.ToLower(kind) + ".yaml")
			if err != nil {
				return usagef("there is no kind %q; use one of %s", kind, strings.Join(spec.Kinds(), ", "))
			}
			name := cmp.Or(optional(args), "stint.yaml")
			if name == "-" {
				_, err := app.stdout.Write(text)
				return err
			}
			if err := writeNewFile(name, text); err != nil {
				return err
			}
			return app.print(map[string]string{"file": name}, func(w io.Writer) {
				linef(w, "wrote %s; submit it with `stint apply %[1]s`", name)
			})
		},
	}
	cmd.Flags().StringVar(&kind, "kind", string(job.Service), "one of "+strings.Join(spec.Kinds(), ", "))
	cmd.Flags().BoolVar(&allExamples, "examples", false, "write the folder of examples instead")
	completeFlag(cmd, "kind", spec.Kinds()...)
	return cmd
}

func (a *app) writeExamples(folder string) error {
	if err := os.Mkdir(folder, 0o777); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; name another folder", folder)
	} else if err != nil {
		return err
	}
	if err := os.CopyFS(folder, examples.Files); err != nil {
		return errors.Join(err, os.RemoveAll(folder))
	}
	return a.print(map[string]string{"folder": folder}, func(w io.Writer) {
		linef(w, "wrote %s; try `stint dev %s`", folder, filepath.Join(folder, "quickstart"))
	})
}

func writeNewFile(name string, text []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; name another file", name)
	} else if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

func newSchemaCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of documents, for editors",
		Long: `Print the JSON Schema of documents. Editors that use the YAML language server
complete and check a file whose first line is

  # yaml-language-server: $schema=stint.schema.json`,
		Example: "  stint schema > stint.schema.json",
		Args:    arguments,
		RunE: func(*cobra.Command, []string) error {
			app.format = formatJSON
			return app.print(spec.Schema(), nil)
		},
	}
}
