// Package auroratest calls Aurora's API for tests, and builds requests with the
// defaults that Aurora's clients have.
package auroratest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
)

// Client fails its test on any error but a refusal.
type Client struct {
	T testing.TB
	// URL is the server's, without the route.
	URL, Token string
	Protocol   schema.Protocol
}

const sequence = 7

// Encode returns a call.
func Encode(protocol schema.Protocol, method string, args any) (message []byte) {
	_ = protocol.Send(schema.Header{Method: method, Type: thrift.CALL, Sequence: sequence}, args, func(chunk []byte) error {
		message = append(message, chunk...)
		return nil
	})
	return message
}

// Post sends a body, and returns the answer's.
func (c Client) Post(body io.Reader) []byte {
	c.T.Helper()
	request, err := http.NewRequestWithContext(c.T.Context(), http.MethodPost, c.URL+"/api", body)
	c.check(err)
	request.Header["Content-Type"] = []string{string(c.Protocol), string(c.Protocol)}
	if c.Token != "" {
		request.SetBasicAuth("aurora", c.Token)
	}
	response, err := http.DefaultClient.Do(request)
	c.check(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if c.check(err); response.StatusCode != http.StatusOK {
		c.T.Fatalf("%s: %s", response.Status, answer)
	}
	return answer
}

func (c Client) check(err error) {
	c.T.Helper()
	if err != nil {
		c.T.Fatal(err)
	}
}

// Send sends an encoded call, and returns the response that answers it.
func (c Client) Send(call []byte) *schema.Response {
	c.T.Helper()
	answer := c.Post(bytes.NewReader(call))
	message, err := c.Protocol.Open(answer)
	c.check(err)
	if asked := c.Protocol.Peek(call); message.Header != (schema.Header{Method: asked.Method, Type: thrift.REPLY, Sequence: asked.Sequence}) {
		c.T.Fatalf("%s was answered with %q", asked.Method, answer)
	}
	var reply schema.Reply
	c.check(message.Read(&reply))
	return reply.Success
}

// Call makes a call that may be refused.
func (c Client) Call(method string, args any) *schema.Response {
	c.T.Helper()
	return c.Send(Encode(c.Protocol, method, args))
}

// OK makes a call that must succeed.
func (c Client) OK(method string, args any) *schema.Result {
	c.T.Helper()
	return c.Expect(c.Call(method, args), schema.OK, "")
}

// Expect checks a response's code, and that its details have some text.
func (c Client) Expect(response *schema.Response, code schema.ResponseCode, text string) *schema.Result {
	c.T.Helper()
	if response.ResponseCode != code || !strings.Contains(fmt.Sprint(response.Details), text) {
		c.T.Fatalf("got %s %v, want %s with %q", schema.Name(response.ResponseCode), response.Details, schema.Name(code), text)
	}
	return response.Result
}

// Tasks returns a job's tasks that have any of the statuses, or all of them.
func (c Client) Tasks(key *schema.JobKey, statuses ...string) []schema.ScheduledTask {
	c.T.Helper()
	query := schema.TaskQuery{Role: &key.Role, Environment: &key.Environment, JobName: &key.Name}
	for _, name := range statuses {
		query.Statuses = append(query.Statuses, schema.Named[schema.ScheduleStatus](name))
	}
	return c.OK("getTasksStatus", schema.QueryArgs{Query: query}).ScheduleStatusResult.Tasks
}

// Details returns those of one update.
func (c Client) Details(key *schema.JobUpdateKey) schema.JobUpdateDetails {
	c.T.Helper()
	return c.OK("getJobUpdateDetails", schema.DetailsArgs{Query: &schema.JobUpdateQuery{Key: key, Limit: 1}}).GetJobUpdateDetailsResult.DetailsList[0]
}

// Service returns the tasks of www/prod/NAME, whose Thermos payload runs commands in order.
func Service(name string, commands ...string) *schema.TaskConfig {
	var processes []any
	var order []string
	for i, command := range commands {
		order = append(order, fmt.Sprint("p", i))
		processes = append(processes, map[string]any{"name": order[i], "cmdline": command, "max_failures": 1, "min_duration": 5})
	}
	payload, _ := json.Marshal(map[string]any{"task": map[string]any{"processes": processes, "constraints": []any{map[string]any{"order": order}}}})
	return &schema.TaskConfig{
		Job: &schema.JobKey{Role: "www", Environment: "prod", Name: name}, Owner: &schema.Identity{User: "www"}, IsService: true,
		Resources:      []schema.Resource{{NumCpus: new(0.25)}, {RamMb: new(int64(4))}, {DiskMb: new(int64(10))}},
		ExecutorConfig: &schema.ExecutorConfig{Name: "AuroraExecutor", Data: string(payload)},
		Container:      &schema.Container{Mesos: &schema.MesosContainer{}},
		Constraints:    []schema.Constraint{}, Metadata: []schema.Metadata{}, MesosFetcherUris: []schema.MesosFetcherURI{},
	}
}

// Job returns the arguments that create a job.
func Job(config *schema.TaskConfig, instances int32) schema.DescriptionArgs {
	return schema.DescriptionArgs{Description: schema.JobConfiguration{Key: config.Job, Owner: config.Owner, TaskConfig: config, InstanceCount: instances}}
}

// Update returns the arguments that update a service one instance at a time, watching none.
func Update(config *schema.TaskConfig, instances int32) schema.StartUpdateArgs {
	settings := &schema.JobUpdateSettings{UpdateGroupSize: 1, RollbackOnFailure: true, UpdateOnlyTheseInstances: []schema.Range{}}
	return schema.StartUpdateArgs{Request: schema.JobUpdateRequest{TaskConfig: config, InstanceCount: instances, Settings: settings}}
}
