package yarn

import (
	"context"
	"errors"
	"net/http"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/format/hadoop"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// maxEditAttempts bounds how often an edit starts again because the tree was
// replaced through Stint's own API meanwhile.
const maxEditAttempts = 10

func (c *call) configuration(ctx context.Context) error {
	tree, err := c.tree(ctx)
	if err != nil {
		return err
	}
	export := tree.inJSON
	if c.xml {
		export = tree.inXML
	}
	text, err := export()
	if err == nil {
		c.begin(http.StatusOK)
		c.send(text)
	}
	return err
}

// mayEdit tells early what Apply will, so that only those who may edit the tree
// can keep others waiting.
func (c *call) mayEdit(ctx context.Context) error {
	caller, err := c.api.Authenticate(ctx)
	if err != nil || caller.GetAdmin() {
		return err
	}
	rights, err := c.api.Queues.ListQueueRights(ctx, &stintv1.ListQueueRightsRequest{})
	if err == nil && !rights.GetRights()[0].GetAdminister() {
		return errorf(http.StatusForbidden, "user %s may not change the queue tree; that takes the right to administer root", caller.GetUser())
	}
	return err
}

func (c *call) changeConfiguration(ctx context.Context) error {
	if err := c.mayEdit(ctx); err != nil {
		return err
	}
	body, release, err := c.read("sched-conf")
	if err != nil {
		return err
	}
	defer release()
	change, err := readChange(body)
	if err != nil {
		return err
	}
	if err := c.editUntilUndisturbed(ctx, change); err != nil {
		return err
	}
	// Editors look for these words.
	c.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	c.send([]byte("Configuration change successfully applied."))
	return nil
}

func (c *call) editUntilUndisturbed(ctx context.Context, change *change) error {
	select {
	case c.editing <- struct{}{}:
		defer func() { <-c.editing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for range maxEditAttempts {
		err := wire.ToError(c.edit(ctx, change))
		if refused, ok := errors.AsType[*refusal.Error](err); !ok || refused.Field != "expectedQueues" {
			return err
		}
	}
	return errorf(http.StatusServiceUnavailable, "the queue tree keeps changing; try again")
}

func (c *call) edit(ctx context.Context, change *change) error {
	read, err := c.tree(ctx)
	if err != nil {
		return err
	}
	tree, err := hadoop.Edit(read.Tree, change.Mutation)
	if err != nil {
		return err
	}
	for _, path := range change.updated {
		if tree.Get(path) == nil {
			return badRequest("queue %.200q cannot be updated, as there is none with that full path; use add-queue", path)
		}
	}
	_, err = c.api.Documents.Apply(ctx, &stintv1.ApplyRequest{
		ExpectedQueues: read.message,
		Documents:      []*stintv1.Document{{Kind: &stintv1.Document_Queues{Queues: wire.FromQueues(new(tree.Config()))}}},
	})
	return err
}
