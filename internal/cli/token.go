package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

func init() { register(sectionShare, newTokenCommand) }

func newTokenCommand(app *app) *cobra.Command {
	return noun("token", "Issue and revoke the tokens that identify users",
		newTokenCreateCommand(app), newTokenListCommand(app), newTokenRevokeCommand(app), newTokenWhoamiCommand(app))
}

func newTokenCreateCommand(app *app) *cobra.Command {
	request := &stintv1.CreateTokenRequest{Identity: &stintv1.Identity{}}
	lifetime := durationFlag(90 * 24 * time.Hour)
	var file string
	cmd := &cobra.Command{
		Use:   "create USER",
		Short: "Issue a token for a user",
		Long: `Issue a token for a user, and print its secret. The cluster keeps only a hash, so
this is the one time that the secret can be seen.`,
		Example: "  stint token create ann --group research --save ann.yaml   # then STINT_CONFIG=ann.yaml\n  stint token create deploy-bot --lifetime 30d --note 'release pipeline'",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			request.Identity.User, request.Lifetime = args[0], durationpb.New(time.Duration(lifetime))
			reply, err := c.CreateToken(ctx, request)
			if err != nil {
				return err
			}
			app.notef("token %s for %s expires %s", reply.Token.Id, args[0], expiry(reply.Token))
			if file == "" {
				return app.print(plainWith{reply.Token, map[string]any{"secret": reply.Secret}}, func(w io.Writer) { linef(w, "%s", reply.Secret) })
			}
			if err := saveClientConfig(file, reply.Secret); err != nil {
				_, revokeErr := c.RevokeToken(ctx, &stintv1.RevokeTokenRequest{Id: reply.Token.Id})
				return errors.Join(fmt.Errorf("cannot save the token, so it is being revoked: %w", err), revokeErr)
			}
			return app.print(plain{reply.Token}, func(w io.Writer) { linef(w, "wrote %s", file) })
		}),
	}
	cmd.Flags().StringSliceVar(&request.Identity.Groups, "group", nil, "the user's `groups`")
	cmd.Flags().BoolVar(&request.Identity.Admin, "admin", false, "give every right over the cluster")
	cmd.Flags().StringVar(&request.Note, "note", "", "what the token is for")
	cmd.Flags().Var(&lifetime, "lifetime", "how long it is valid; 0 is for ever")
	cmd.Flags().StringVar(&file, "save", "", "write a client configuration to this `file` instead of printing the secret")
	return cmd
}

// saveClientConfig writes our own configuration with another token.
func saveClientConfig(file, secret string) error {
	config, err := client.LoadConfig()
	if err != nil {
		return err
	}
	config.Token = secret
	return config.Save(file)
}

func expiry(token *stintv1.Token) string { return cmp.Or(relativeTime(token.Expires), "never") }

func newTokenListCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List your tokens, or everyone's if you are an administrator",
		Example: "  stint token list",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, _ []string) error {
			tokens, err := client.Collect(c.Tokens(ctx, &stintv1.ListTokensRequest{}))
			if err != nil {
				return err
			}
			return printList(app, tokens, "No tokens.", newTable("ID", "USER", "GROUPS", "ADMIN", "CREATED", "EXPIRES", "NOTE"), func(t *stintv1.Token) []any {
				return []any{t.Id, t.Identity.GetUser(), strings.Join(t.Identity.GetGroups(), ","), yesNo(t.Identity.GetAdmin()), relativeTime(t.Created), expiry(t), t.Note}
			})
		}),
	}
}

func newTokenRevokeCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID",
		Short:   "End a token at once, by the id that list shows",
		Example: "  stint token revoke 3f9a1c07b2d4e6a8",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, args []string) error {
			if _, err := c.RevokeToken(ctx, &stintv1.RevokeTokenRequest{Id: args[0]}); err != nil {
				return err
			}
			return app.print(map[string]string{"revoked": args[0]}, func(w io.Writer) { linef(w, "revoked %s", args[0]) })
		}),
	}
}

func newTokenWhoamiCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:     "whoami",
		Short:   "Show who the cluster takes you for",
		Example: "  stint token whoami",
		Args:    arguments,
		RunE: app.online(func(ctx context.Context, c *client.Client, _ []string) error {
			reply, err := c.GetIdentity(ctx, &stintv1.GetIdentityRequest{})
			if err != nil {
				return err
			}
			who := reply.Identity
			return app.print(plain{who}, func(w io.Writer) {
				writeFacts(w, "User", who.User, "Groups", strings.Join(who.Groups, ", "), "Administrator", yesNo(who.Admin))
			})
		}),
	}
}
