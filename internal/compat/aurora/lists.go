package aurora

import (
	"context"
	"time"

	"github.com/stint-scheduler/stint/internal/compat/gateway"
)

const (
	pageSize = 5000
	// maxListed bounds the tasks, jobs or updates that one answer gathers.
	maxListed = 100_000
	// maxLongLists bounds the memory of answers, which Thrift cannot start before it knows their length.
	maxLongLists = 4
	longListWait = 5 * time.Second
)

// eachPage shows visit the pages of a list until it returns false. token is the request's.
func eachPage[Request any, Page interface{ GetNextPageToken() string }](
	c *call, list func(context.Context, Request) (Page, error), request Request, token *string, visit func(Page) (more bool),
) error {
	for {
		page, err := list(c.ctx, request)
		if err != nil {
			return err
		}
		if *token = page.GetNextPageToken(); !visit(page) || *token == "" {
			return nil
		}
		if err := c.enterLongLists(); err != nil {
			return err
		}
	}
}

func (c *call) enterLongLists() error {
	if c.long {
		return nil
	}
	select {
	case c.longLists <- struct{}{}:
		c.long = true
		return nil
	case <-time.After(longListWait):
		return gateway.ErrBusy
	}
}

func (c *call) leaveLongLists() {
	if c.long {
		<-c.longLists
	}
}

func checkListed(count int, things, remedy string) error {
	if count > maxListed {
		return invalid("more than %d %s match; %s", maxListed, things, remedy)
	}
	return nil
}
