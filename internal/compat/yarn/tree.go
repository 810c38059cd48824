package yarn

import (
	"bytes"
	"context"
	"sync"

	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/format/hadoop"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// translation is what follows from one version of the queue tree. It costs
// several times as much as reading the tree, which seldom changes, so the last
// is used again for as long as each read gives the same.
type translation struct {
	*queue.Tree
	message *stintv1.QueuesSpec
	encoded []byte
	// inJSON and inXML give the answer of scheduler-conf.
	inJSON, inXML func() ([]byte, error)
}

type confInfo struct {
	Property []confItem `json:"property" xml:"property"`
}

type confItem struct {
	Name  string `json:"name" xml:"name"`
	Value string `json:"value" xml:"value"`
}

// tree reads the queue tree.
func (c *call) tree(ctx context.Context) (*translation, error) {
	response, err := c.api.Queues.GetQueueConfig(ctx, &stintv1.GetQueueConfigRequest{})
	if err != nil {
		return nil, err
	}
	t := &translation{message: response.GetConfig()}
	if t.encoded, err = (proto.MarshalOptions{Deterministic: true}).Marshal(t.message); err != nil {
		return nil, err
	}
	if last := c.translated.Load(); last != nil && bytes.Equal(last.encoded, t.encoded) {
		return last, nil
	}
	config, err := wire.ToQueues(t.message)
	if err != nil {
		return nil, err
	}
	if t.Tree, err = queue.Build(*config); err != nil {
		return nil, err
	}
	t.inJSON, t.inXML = t.export(false), t.export(true)
	c.translated.Store(t)
	return t, nil
}

func (t *translation) export(asXML bool) func() ([]byte, error) {
	return sync.OnceValues(func() ([]byte, error) {
		properties := hadoop.Export(t.Tree)
		items := make([]confItem, len(properties))
		for i, p := range properties {
			items[i] = confItem{p.Name, p.Value}
		}
		d := newDocument(asXML)
		err := d.encode("configuration", confInfo{items})
		return d.Bytes(), err
	})
}
