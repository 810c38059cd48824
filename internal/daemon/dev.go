package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connectinprocess"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/node/agent"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/cluster"
	"github.com/stint-scheduler/stint/internal/web"
)

const (
	devNode     = "local"
	devAgentDir = "agent"
	// devTokenFile outlasts client.yaml, which is there only while dev is ready.
	devTokenFile = "admin.token"
)

// DevConfig describes a cluster on one machine.
type DevConfig struct {
	DataDir string
	Listen  string
	// DNS is where the first server answers services' names; empty is nowhere.
	DNS string
	// Agent describes the nodes. Name, DataDir, Dial, Dev and Log are filled in.
	Agent  agent.Config
	Engine engine.Options
	// Processes, if set, runs each server and agent as a process of its own.
	Processes *DevProcesses
	Release   string
	Logger    *slog.Logger
	// Prepare, if set, is called when the cluster serves, before client.yaml is written.
	Prepare func(context.Context, *client.Client) error
	// Ready is called after that.
	Ready func(DevCluster)
}

// DevCluster is a dev cluster that is ready.
type DevCluster struct {
	Client     client.Config
	ClientPath string
	DNS        string
	// SignInLink opens the web page as the administrator, once. It is empty if none could be made.
	SignInLink string
	// Notes say what the nodes do not enforce.
	Notes []string
}

// RunDev runs a cluster until ctx ends, and then stops its tasks.
func RunDev(ctx context.Context, config DevConfig) error {
	host, port, err := loopbackAddress(config.Listen)
	if err != nil {
		return err
	}
	if config.DNS, err = devDNSAddress(config.DNS); err != nil {
		return err
	}
	if config.DataDir, err = filepath.Abs(config.DataDir); err != nil {
		return err
	}
	lock, err := durable.Lock(config.DataDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := config.checkShape(); err != nil {
		return err
	}
	if err := os.RemoveAll(config.path(client.ConfigFile)); err != nil {
		return err
	}
	defer os.Remove(config.path(client.ConfigFile))
	config.Agent.Dev, config.Agent.Log = true, config.Logger
	if config.Agent.Address == "" {
		config.Agent.Address = "127.0.0.1"
	}
	if config.Processes != nil {
		err = runDevProcesses(ctx, config, host, port)
	} else {
		err = runDevInProcess(ctx, config, net.JoinHostPort(host, port))
	}
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || connect.CodeOf(err) == connect.CodeCanceled) {
		return nil // interrupted while starting
	}
	return err
}

func (c *DevConfig) path(name string) string { return filepath.Join(c.DataDir, name) }

// checkShape refuses a directory that holds the other kind of dev cluster,
// whose jobs would seem to have vanished.
func (c *DevConfig) checkShape() error {
	switch {
	case c.Processes == nil && cluster.HasJoined(c.path(processName("server", 1))):
		return fmt.Errorf("%s holds a cluster of separate processes; give --servers as before, or another --data-dir", c.DataDir)
	case c.Processes != nil && cluster.HasJoined(c.DataDir):
		return fmt.Errorf("%s holds a cluster of one process; leave out --servers and --agents, or give another --data-dir", c.DataDir)
	}
	return nil
}

func runDevInProcess(ctx context.Context, config DevConfig, listen string) (err error) {
	s, err := startServer(ctx, ServerConfig{
		Joining: cluster.Joining{Dir: config.DataDir, DefaultName: processName("server", 1), Logger: config.Logger},
		Listen:  listen, DNS: config.DNS, Release: config.Release, Engine: config.Engine,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if !s.AwaitReady(ctx) {
		return nil
	}
	config.DNS = s.DNSAddress()
	r := s.cluster.Replica()
	if err := r.Do(ctx, func(e *engine.Engine) error { return s.cluster.ClaimNode(e, devNode) }); err != nil {
		return err
	}
	access, err := config.signIn(ctx, []string{s.Address()}, func(user, secret string) error {
		return r.Do(ctx, func(e *engine.Engine) error { return grantAdmin(e, user, secret) })
	})
	if err != nil {
		return err
	}
	// A refusal once the agent runs would stop the tasks that it has adopted. A
	// new cluster has none, and needs its node for the warnings.
	if r.View().NodeByName(devNode) != nil {
		if err := config.prepareOnce(ctx, access); err != nil {
			return err
		}
	}

	node, transport := config.Agent, connectinprocess.New(s.agentService(trustInProcess))
	node.Name, node.DataDir = devNode, config.path(devAgentDir)
	node.Dial = func(context.Context) (connect.Transport, error) { return transport, nil }
	a, err := newAgent(node)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() {
		stopped <- a.Run(ctx)
		cancel()
	}()
	defer func() {
		cancel()
		err = errors.Join(err, <-stopped)
	}()
	for ready := a.Ready(); ; ready = nil {
		select {
		case <-ready:
			if err := config.finishStart(ctx, access, a.Notes()); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		case <-s.Done():
			return nil
		}
	}
}

// signIn returns an administrator's configuration, with the token of the last
// start unless that has been revoked.
func (c *DevConfig) signIn(ctx context.Context, addresses []string, grant func(user, secret string) error) (client.Config, error) {
	config := clientConfig("http://", addresses)
	if stored, err := os.ReadFile(c.path(devTokenFile)); err == nil && len(stored) > 0 {
		config.Token = strings.TrimSpace(string(stored))
		err := withClient(config, func(api *client.Client) error {
			_, err := api.GetIdentity(ctx, &stintv1.GetIdentityRequest{})
			return err
		})
		if connect.CodeOf(err) != connect.CodeUnauthenticated {
			return config, err
		}
	}
	config.Token = auth.NewSecret()
	if err := grant(devUser(), config.Token); err != nil {
		return config, err
	}
	return config, durable.WriteFile(c.path(devTokenFile), []byte(config.Token+"\n"))
}

func devUser() string {
	if me, err := user.Current(); err == nil && job.CheckName("", "", me.Username) == nil {
		return me.Username
	}
	return firstAdmin
}

func withClient(config client.Config, use func(*client.Client) error) error {
	api, err := client.New(config)
	if err != nil {
		return err
	}
	defer api.Close()
	return use(api)
}

func (c *DevConfig) prepareOnce(ctx context.Context, access client.Config) error {
	prepare := c.Prepare
	if c.Prepare = nil; prepare == nil {
		return nil
	}
	return withClient(access, func(api *client.Client) error { return prepare(ctx, api) })
}

func (c *DevConfig) finishStart(ctx context.Context, access client.Config, notes []string) error {
	if err := c.prepareOnce(ctx, access); err != nil {
		return err
	}
	ready := DevCluster{Client: access, ClientPath: c.path(client.ConfigFile), DNS: c.DNS, Notes: notes}
	err := withClient(access, func(api *client.Client) error {
		reply, err := api.CreateSignInCode(ctx, &stintv1.CreateSignInCodeRequest{})
		if err == nil {
			ready.SignInLink = web.SignInLink(cmp.Or(access.Page, access.Address), "", reply.GetCode())
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		c.Logger.Warn("cannot make a link to the web page; try `stint ui`", "error", err)
	}
	if err := access.Save(ready.ClientPath); err != nil {
		return err
	}
	c.Ready(ready)
	return nil
}
