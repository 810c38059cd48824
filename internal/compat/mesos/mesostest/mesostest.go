// Package mesostest is a small client of Mesos's API, for tests and benchmarks.
package mesostest

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

// Client calls one server.
type Client struct {
	URL, Token string
	Encoding   schema.Encoding
}

// Refused is an answer other than success.
type Refused struct {
	Status int
	Body   string
}

func (r *Refused) Error() string { return fmt.Sprintf("%d %s", r.Status, r.Body) }

// Post sends a call, on behalf of a subscription if stream is set.
func (c Client) Post(ctx context.Context, path, stream string, call any) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+path, bytes.NewReader(c.Encoding.Append(nil, call)))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {string(c.Encoding)}, "Accept": {string(c.Encoding)}}
	if c.Token != "" {
		request.SetBasicAuth("anyone", c.Token)
	}
	if stream != "" {
		request.Header.Set("Mesos-Stream-Id", stream)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return nil, &Refused{response.StatusCode, strings.TrimSpace(string(body))}
}

// Ask makes a call of the operator API.
func (c Client) Ask(ctx context.Context, call schema.OperatorCall) (answer schema.Response, err error) {
	response, err := c.Post(ctx, "/api/v1", "", &call)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && len(body) > 0 {
		err = c.Encoding.Decode(body, &answer)
	}
	return answer, err
}

// Stream is the events of a subscription.
type Stream struct {
	io.Closer
	ID       string
	encoding schema.Encoding
	records  *bufio.Reader
}

// Open sends a call that is answered with a stream.
func (c Client) Open(ctx context.Context, path string, call any) (*Stream, error) {
	response, err := c.Post(ctx, path, "", call)
	if err != nil {
		return nil, err
	}
	return &Stream{response.Body, response.Header.Get("Mesos-Stream-Id"), c.Encoding, bufio.NewReader(response.Body)}, nil
}

// Read reads the next event into a zero value.
func (s *Stream) Read(event any) error {
	line, err := s.records.ReadString('\n')
	if err != nil {
		return err
	}
	length, err := strconv.ParseUint(strings.TrimSuffix(line, "\n"), 10, 28)
	if err != nil {
		return err
	}
	record := make([]byte, length)
	if _, err := io.ReadFull(s.records, record); err != nil {
		return err
	}
	return s.encoding.Decode(record, event)
}

// Framework is a scheduler that has subscribed.
type Framework struct {
	*Stream
	Client Client
	ID     schema.ID
}

// Subscribe returns once the framework has its id. An ERROR event is a Refused with status 200.
func (c Client) Subscribe(ctx context.Context, info schema.FrameworkInfo) (*Framework, error) {
	stream, err := c.Open(ctx, "/api/v1/scheduler", &schema.Call{Type: "SUBSCRIBE", FrameworkID: info.ID, Subscribe: &schema.Subscribe{FrameworkInfo: info}})
	if err != nil {
		return nil, err
	}
	var first schema.Event
	if err = stream.Read(&first); err == nil && first.Error != nil {
		err = &Refused{http.StatusOK, first.Error.Message}
	}
	if err != nil {
		stream.Close()
		return nil, err
	}
	return &Framework{stream, c, first.Subscribed.FrameworkID}, nil
}

// Call makes a call of the scheduler API.
func (f *Framework) Call(ctx context.Context, call schema.Call) error {
	call.FrameworkID = f.ID
	response, err := f.Client.Post(ctx, "/api/v1/scheduler", f.Stream.ID, &call)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// Acknowledgement returns the call that answers an update.
func Acknowledgement(status schema.TaskStatus) schema.Call {
	return schema.Call{Type: "ACKNOWLEDGE", Acknowledge: &schema.Acknowledge{AgentID: status.AgentID, TaskID: status.TaskID, UUID: status.UUID}}
}

// Acceptance returns the call that uses an offer, and asks for what is left to be offered again at once.
func Acceptance(offer schema.ID, operations ...schema.Operation) schema.Call {
	return schema.Call{Type: "ACCEPT", Accept: &schema.Accept{OfferIDs: []schema.ID{offer}, Operations: operations, Filters: &schema.Filters{RefuseSeconds: new(0.0)}}}
}

// Launch returns the operation that launches tasks.
func Launch(tasks ...schema.TaskInfo) schema.Operation {
	return schema.Operation{Type: "LAUNCH", Launch: &schema.Launch{TaskInfos: tasks}}
}

// Task returns one that runs a line for the shell, in 64 MiB.
func Task(id string, agent schema.ID, cpus float64, line string) schema.TaskInfo {
	return schema.TaskInfo{
		Name: "task " + id, TaskID: schema.ID(id), AgentID: agent, Resources: []schema.Resource{Scalar("cpus", cpus), Scalar("mem", 64)}, Command: &schema.CommandInfo{Value: line},
	}
}

// Scalar returns some of a resource that is not reserved.
func Scalar(name string, amount float64) schema.Resource {
	return schema.Resource{Name: name, Type: "SCALAR", Scalar: &schema.Scalar{Value: amount}}
}

// Amount adds up one resource.
func Amount(resources []schema.Resource, name string) (sum float64) {
	for _, r := range resources {
		if r.Name == name && r.Scalar != nil {
			sum += r.Scalar.Value
		}
	}
	return sum
}
