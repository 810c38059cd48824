package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/server/secret"
)

func init() { register(sectionWork, newSecretCommand) }

func newSecretCommand(app *app) *cobra.Command {
	return noun("secret", "Keep passwords and keys for a role's tasks",
		newSecretSetCommand(app), newSecretListCommand(app), newSecretDeleteCommand(app))
}

func parseSecretName(text string) (secret.Name, error) {
	role, name, ok := strings.Cut(text, "/")
	if !ok {
		return secret.Name{}, usagef("a secret is named ROLE/NAME, such as shop/db-password")
	}
	parsed := secret.Name{Role: role, Name: name}
	return parsed, parsed.Validate()
}

func newSecretSetCommand(app *app) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "set ROLE/NAME",
		Short: "Create or replace a secret",
		Long: `Create or replace a secret. The value is asked for on a terminal, or else read
from standard input, where the line ending after a single line is dropped. With
--file it is the file's bytes exactly. It is never an argument, which others could
see, and no command shows it again.

Each service that uses the secret gets the new value by an update, which returns to
the old value if it fails. Other jobs get it with their next task.`,
		Example: `  stint secret set shop/db-password
  stint secret set shop/tls-key --file key.pem`,
		Args: cobra.MatchAll(func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usagef("the value cannot be an argument, which others could see; send it on standard input, or use --file")
			}
			return nil
		}, arguments),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			name, err := parseSecretName(args[0])
			if err != nil {
				return err
			}
			value, err := app.readSecret(name, file)
			if err != nil {
				return err
			}
			request := &stintv1.SetSecretRequest{Role: name.Role, Name: name.Name, Value: value}
			spread, err := c.SetSecret(ctx, request)
			if err != nil {
				return err
			}
			return app.printSecretSet(name, spread)
		}),
	}
	cmd.Flags().StringVar(&file, "file", "", "take the value from this `file`")
	return cmd
}

func (a *app) readSecret(name secret.Name, path string) ([]byte, error) {
	source := a.stdin
	if path != "" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	} else if keyboard, ok := terminalOf(a.stdin); ok {
		fmt.Fprintf(a.stderr, "Value of %s: ", name)
		defer fmt.Fprintln(a.stderr)
		return term.ReadPassword(keyboard)
	}
	value, err := io.ReadAll(io.LimitReader(source, secret.MaxBytes+1))
	if len(value) > secret.MaxBytes {
		return nil, fmt.Errorf("the value of %s is above the limit of %d bytes; keep a key in the secret, and the rest in a download", name, secret.MaxBytes)
	}
	if line, rest, ended := bytes.Cut(value, []byte("\n")); path == "" && ended && len(rest) == 0 {
		value = bytes.TrimSuffix(line, []byte("\r"))
	}
	return value, err
}

// terminalOf returns the descriptor of a stream that is a terminal.
func terminalOf(stream any) (int, bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

func (a *app) printSecretSet(name secret.Name, spread *stintv1.SetSecretResponse) error {
	facts := map[string]any{"role": name.Role, "name": name.Name, "action": "set"}
	for field, jobs := range map[string][]string{"updating": spread.Updating, "waiting": spread.Waiting} {
		if len(jobs) > 0 {
			facts[field] = jobs
		}
	}
	return a.print(facts, func(w io.Writer) {
		linef(w, "secret %s set", name)
		for _, key := range spread.Updating {
			linef(w, "%s is being updated to the new value; see `stint update status %[1]s`", key)
		}
		for _, key := range spread.Waiting {
			linef(w, "%s gets the new value once its present update has ended", key)
		}
	})
}

func newSecretListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:               "list ROLE",
		Short:             "List a role's secrets, without their values",
		Example:           "  stint secret list shop",
		Args:              arguments,
		ValidArgsFunction: app.completeFirst(roleNames),
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			response, err := c.ListSecrets(ctx, &stintv1.ListSecretsRequest{Role: args[0]})
			if err != nil {
				return err
			}
			return printList(app, response.Secrets, "role "+args[0]+" has no secrets", newTable("SECRET", "SET", "BY"), func(s *stintv1.Secret) []any {
				return []any{s.Role + "/" + s.Name, relativeTime(s.Updated), s.UpdatedBy}
			})
		}),
	}
}

func newSecretDeleteCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "delete ROLE/NAME",
		Short:   "Delete a secret that no job uses",
		Example: "  stint secret delete shop/db-password",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			name, err := parseSecretName(args[0])
			if err != nil {
				return err
			}
			request := &stintv1.DeleteSecretRequest{Role: name.Role, Name: name.Name}
			if _, err := c.DeleteSecret(ctx, request); err != nil {
				return err
			}
			return app.print(map[string]string{"role": name.Role, "name": name.Name, "action": "deleted"}, func(w io.Writer) { linef(w, "secret %s deleted", name) })
		}),
	}
}
