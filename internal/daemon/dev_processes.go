package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/server/cluster"
)

const (
	// MaxDevServers and MaxDevAgents bound a dev cluster.
	MaxDevServers = 9
	MaxDevAgents  = 200

	devStartTimeout = 2 * time.Minute
	defaultPorts    = "ports:[20000-32000]"
)

// DevProcesses describes a dev cluster of separate processes, each of them the
// production daemon.
type DevProcesses struct {
	Servers, Agents int
	// Binary is the stint program.
	Binary string
	// ServerFlags and AgentFlags are added to those daemons' command lines.
	ServerFlags, AgentFlags []string
}

func processName(kind string, number int) string { return kind + "-" + strconv.Itoa(number) }

// supervisor starts and stops a dev cluster's processes. It restarts none.
type supervisor struct {
	DevConfig
	host, port      string
	servers, agents []*process
	// stopPage is set while the page is relayed.
	stopPage func()
}

func runDevProcesses(ctx context.Context, config DevConfig, host, port string) error {
	s := &supervisor{DevConfig: config, host: host, port: port}
	defer s.stop()
	starting, cancel := context.WithTimeout(ctx, devStartTimeout)
	defer cancel()
	if err := s.start(starting); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (s *supervisor) start(ctx context.Context) error {
	resources, err := shareOutPorts(s.Agent.Resources, s.Processes.Agents)
	if err != nil {
		return err
	}
	// Those with a past start together, since none is ready without a majority.
	// That includes any beyond the number asked for.
	var newcomers []int
	for number := 1; number <= MaxDevServers; number++ {
		if number == 1 || cluster.HasJoined(s.path(processName("server", number))) {
			if err := s.startServer(number, ""); err != nil {
				return err
			}
		} else if number <= s.Processes.Servers {
			newcomers = append(newcomers, number)
		}
	}
	if err := s.awaitAny(ctx, s.servers); err != nil {
		return err
	}
	first := s.servers[slices.IndexFunc(s.servers, (*process).isReady)]
	access, err := s.signIn(ctx, s.addresses(), func(user, secret string) error {
		_, err := cluster.GrantAdmin(ctx, s.path(first.name), user, secret)
		return err
	})
	if err != nil {
		return err
	}
	join := "--join=" + strings.Join(s.addresses(), ",")
	for _, number := range newcomers {
		token, err := joinToken(ctx, access, true)
		if err == nil {
			err = s.startServer(number, token, join)
		}
		if err == nil {
			err = s.servers[len(s.servers)-1].awaitReady(ctx)
		}
		if err != nil {
			return err
		}
	}
	// A refusal once the agents run would stop the tasks that they have adopted.
	if cluster.HasJoined(filepath.Join(s.path(processName("agent", 1)), identityDir)) {
		if err := s.prepareOnce(ctx, access); err != nil {
			return err
		}
	}
	notes, err := s.startAgents(ctx, access, resources)
	if err != nil {
		return err
	}
	if s.DNS != "" {
		if err := s.servers[0].awaitReady(ctx); err != nil {
			return err
		}
		s.DNS = s.servers[0].report.DNS
	}
	everywhere := clientConfig("http://", s.addresses())
	everywhere.Token = access.Token
	if len(s.servers) > 1 {
		if everywhere.Page, s.stopPage, err = relayPage(everywhere, s.host, s.Logger); err != nil {
			return err
		}
	}
	return s.finishStart(ctx, everywhere, notes)
}

func (s *supervisor) startServer(number int, token string, flags ...string) error {
	port, _ := strconv.Atoi(s.port) // checked by loopbackAddress
	if port != 0 {
		port += number - 1
	}
	flags = append(flags, "--listen="+net.JoinHostPort(s.host, strconv.Itoa(port)))
	if number == 1 && s.DNS != "" {
		flags = append(flags, "--dns="+s.DNS)
	}
	p, err := s.spawn("server", number, token, slices.Concat(s.Processes.ServerFlags, flags))
	if err == nil {
		s.servers = append(s.servers, p)
	}
	return err
}

func (s *supervisor) startAgents(ctx context.Context, access client.Config, resources []string) (notes []string, err error) {
	var token string
	for i, share := range resources {
		if token == "" && !cluster.HasJoined(filepath.Join(s.path(processName("agent", i+1)), identityDir)) {
			if token, err = joinToken(ctx, access, false); err != nil {
				return nil, err
			}
		}
		flags := []string{"--join=" + strings.Join(s.addresses(), ","), "--node-address=" + s.Agent.Address, "--resources=" + share}
		p, err := s.spawn("agent", i+1, token, slices.Concat(s.Processes.AgentFlags, flags))
		if err != nil {
			return nil, err
		}
		s.agents = append(s.agents, p)
	}
	if err := s.awaitAny(ctx, s.agents); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(s.agents, (*process).isReady); i >= 0 {
		notes = s.agents[i].report.Notes
	}
	return notes, nil
}

// awaitAny waits for all, and fails only if none comes up: one that was removed
// from the cluster last time must not keep the rest down.
func (s *supervisor) awaitAny(ctx context.Context, processes []*process) error {
	var failures []error
	for _, p := range processes {
		if err := p.awaitReady(ctx); err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) > 0 && (len(failures) == len(processes) || ctx.Err() != nil) {
		return failures[0]
	}
	for _, err := range failures {
		s.Logger.Warn("going on without a process", "error", err)
	}
	return nil
}

func (s *supervisor) addresses() (addresses []string) {
	for _, p := range s.servers {
		if p.isReady() {
			addresses = append(addresses, p.report.Address)
		}
	}
	return addresses
}

func joinToken(ctx context.Context, access client.Config, server bool) (token string, err error) {
	err = withClient(access, func(api *client.Client) error {
		response, err := stintv1connect.NewClusterServiceClient(api.Connect()).CreateJoinToken(ctx,
			&stintv1.CreateJoinTokenRequest{Server: server, Lifetime: durationpb.New(devStartTimeout)})
		token = response.GetToken()
		return err
	})
	return token, err
}

// shareOutPorts returns each agent's --resources. They share one machine, so
// each gets its own part of the ports.
func shareOutPorts(text string, agents int) ([]string, error) {
	shared, err := resource.ParseResources(defaultPorts, "*")
	if err != nil {
		return nil, err
	}
	given, err := resource.ParseResources(text, "*")
	if err != nil {
		return nil, fmt.Errorf("--resources: %w", err)
	}
	shared = shared.Override(given)
	shares := make([]string, agents)
	for i := range shares {
		own := slices.Clone(shared)
		for j, r := range own {
			if r.Name == "ports" {
				own[j].Ranges = partOf(r.Ranges, uint64(i), uint64(agents))
			}
		}
		shares[i] = own.String()
	}
	return shares, nil
}

func partOf(ranges resource.Ranges, part, parts uint64) (own resource.Ranges) {
	for _, r := range ranges {
		count := r.End - r.Begin + 1
		if from, to := r.Begin+count*part/parts, r.Begin+count*(part+1)/parts; from < to {
			own = append(own, resource.Range{Begin: from, End: to - 1})
		}
	}
	return own
}

// stop ends the page, the agents, then their tasks, then the servers.
func (s *supervisor) stop() {
	if s.stopPage != nil {
		s.stopPage()
	}
	var stopping sync.WaitGroup
	for _, p := range s.agents {
		stopping.Go(func() {
			p.stop()
			if err := s.stopTasks(p); err != nil {
				s.Logger.Warn("cannot stop an agent's tasks", "agent", p.name, "error", err)
			}
		})
	}
	stopping.Wait()
	for _, p := range s.servers {
		stopping.Go(p.stop)
	}
	stopping.Wait()
}

// stopTasks takes an ended agent's place just long enough to stop what it ran.
func (s *supervisor) stopTasks(p *process) error {
	node := s.Agent
	node.Name, node.DataDir = p.name, s.path(p.name)
	if !cluster.HasJoined(filepath.Join(node.DataDir, identityDir)) {
		return nil
	}
	lock, err := durable.Lock(node.DataDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	node.Dial = func(context.Context) (connect.Transport, error) { return nil, errors.New("dev is stopping") }
	a, err := newAgent(node)
	if err != nil {
		return err
	}
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	return a.Run(ended)
}
