package thermos

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/node/agent/health"
)

const (
	// snoozeFile, while it is in the sandbox, makes every health check pass.
	snoozeFile       = ".healthchecksnooze"
	lifecycleTimeout = time.Second
	maxAnswerBytes   = 256 << 10
)

func inSandbox(name string) string { return filepath.Join(os.Getenv("STINT_SANDBOX"), name) }

// load reads the payload of the task that this process belongs to.
func load() (*payload, error) {
	text, err := os.ReadFile(inSandbox(payloadFile))
	if err != nil {
		return nil, fmt.Errorf("cannot read the task's Thermos payload: %w", err)
	}
	return parse(string(text))
}

func (p *payload) checkHTTP(ctx context.Context) error {
	endpoint, expected := p.fill(p.health.endpoint), p.fill(p.health.expectedBody)
	code, body, err := call(ctx, http.MethodGet, p.port(healthPort), endpoint)
	switch wanted := p.health.expectedCode; {
	case err != nil:
		return err
	case wanted != 0 && code != wanted:
		return fmt.Errorf("GET %s answered %d, not %d", endpoint, code, wanted)
	case expected == "":
		return nil
	case wanted == 0 && code >= http.StatusBadRequest:
		return fmt.Errorf("GET %s answered %d", endpoint, code)
	case !strings.EqualFold(strings.TrimSpace(body), expected):
		return fmt.Errorf("GET %s answered %.40q, not %.40q", endpoint, body, expected)
	}
	return nil
}

// call makes a request of one of the task's ports.
func call(ctx context.Context, method, port, path string) (code int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost:"+port+path, nil)
	if err != nil {
		return 0, "", err
	}
	number, _ := strconv.Atoi(port)
	response, err := health.Port{Number: number, Address: os.Getenv("STINT_ADDRESS")}.Transport().RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return response.StatusCode, string(answer), err
}
