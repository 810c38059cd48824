// Package client is the Go client of a Stint cluster.
//
// A Client has a method for every call of the API. It gives each change a
// request id and retries it over the cluster's servers, so that a change
// applies once even if its server dies. It never sends its token in the clear
// to another machine.
//
// Errors from the cluster are *connect.Error values. The refusal of a document
// carries a stintv1.Refusal detail.
package client

import (
	"time"

	"connectrpc.com/connect/v2"

	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
)

// Client calls one cluster. It is safe for concurrent use.
type Client struct {
	stintv1connect.ActionServiceClient
	stintv1connect.AuditServiceClient
	stintv1connect.CronServiceClient
	stintv1connect.DiscoveryServiceClient
	stintv1connect.DocumentServiceClient
	stintv1connect.DriverServiceClient
	stintv1connect.EventServiceClient
	stintv1connect.InspectServiceClient
	stintv1connect.JobServiceClient
	stintv1connect.NodeServiceClient
	stintv1connect.QueueServiceClient
	stintv1connect.ReservationServiceClient
	stintv1connect.RoleServiceClient
	stintv1connect.SecretServiceClient
	stintv1connect.VolumeServiceClient
	stintv1connect.StatusServiceClient
	stintv1connect.TaskServiceClient
	stintv1connect.TokenServiceClient
	stintv1connect.UpdateServiceClient
	stintv1connect.UsageServiceClient
	stintv1connect.WebhookServiceClient

	connect  *connect.Client
	failover *failover
}

// An Option changes a Client's defaults.
type Option func(*failover)

// WithRetryFor sets how long a call is retried while the cluster cannot serve
// it; the default is 10 seconds. A broken watch is retried four times as long.
func WithRetryFor(d time.Duration) Option {
	return func(f *failover) { f.retryFor = d }
}

// New returns a client. It connects when it is first used.
func New(config Config, options ...Option) (*Client, error) {
	failover, err := newFailover(config)
	if err != nil {
		return nil, err
	}
	for _, option := range options {
		option(failover)
	}
	c := connect.NewClient(failover)
	return &Client{
		ActionServiceClient:      stintv1connect.NewActionServiceClient(c),
		AuditServiceClient:       stintv1connect.NewAuditServiceClient(c),
		CronServiceClient:        stintv1connect.NewCronServiceClient(c),
		DiscoveryServiceClient:   stintv1connect.NewDiscoveryServiceClient(c),
		DocumentServiceClient:    stintv1connect.NewDocumentServiceClient(c),
		DriverServiceClient:      stintv1connect.NewDriverServiceClient(c),
		EventServiceClient:       stintv1connect.NewEventServiceClient(c),
		InspectServiceClient:     stintv1connect.NewInspectServiceClient(c),
		JobServiceClient:         stintv1connect.NewJobServiceClient(c),
		NodeServiceClient:        stintv1connect.NewNodeServiceClient(c),
		QueueServiceClient:       stintv1connect.NewQueueServiceClient(c),
		ReservationServiceClient: stintv1connect.NewReservationServiceClient(c),
		RoleServiceClient:        stintv1connect.NewRoleServiceClient(c),
		SecretServiceClient:      stintv1connect.NewSecretServiceClient(c),
		StatusServiceClient:      stintv1connect.NewStatusServiceClient(c),
		TaskServiceClient:        stintv1connect.NewTaskServiceClient(c),
		TokenServiceClient:       stintv1connect.NewTokenServiceClient(c),
		UpdateServiceClient:      stintv1connect.NewUpdateServiceClient(c),
		UsageServiceClient:       stintv1connect.NewUsageServiceClient(c),
		VolumeServiceClient:      stintv1connect.NewVolumeServiceClient(c),
		WebhookServiceClient:     stintv1connect.NewWebhookServiceClient(c),
		connect:                  c,
		failover:                 failover,
	}, nil
}

// Connect returns the connection, from which the client of any service in
// stintv1connect can be made, with the same token and retries.
func (c *Client) Connect() *connect.Client { return c.connect }

// Close closes the connections that no call is using.
func (c *Client) Close() {
	for _, server := range c.failover.servers {
		server.streams.CloseIdleConnections()
		server.calls.CloseIdleConnections()
	}
}
