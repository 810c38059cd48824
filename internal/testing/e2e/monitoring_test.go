//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestEachServerAnswersForItself(t *testing.T) {
	t.Parallel()
	d := StartDev(t, "--servers", "2", "--agents", "0")
	var admin struct {
		Addresses []string
		Token     string
	}
	if text, err := os.ReadFile(d.Config()); err != nil || yaml.Unmarshal(text, &admin) != nil {
		t.Fatalf("%s: %v", text, err)
	}
	user := strings.TrimSpace(d.Run("token", "create", "prometheus"))
	expect := func(url, token string, status int) (body string) {
		t.Helper()
		Eventually(t, func() error {
			request, _ := http.NewRequest(http.MethodGet, url, nil)
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			text, err := io.ReadAll(response.Body)
			if body = string(text); response.StatusCode != status {
				return fmt.Errorf("%s answers %s, not %d: %.200s", url, response.Status, status, text)
			}
			return err
		})
		return body
	}
	var all string
	for i, address := range admin.Addresses {
		expect(address+"/readyz", "", http.StatusOK)
		expect(address+"/metrics", "", http.StatusUnauthorized)
		expect(address+"/metrics", "wrong", http.StatusUnauthorized)
		scraped := expect(address+"/metrics", user, http.StatusOK)
		if all += scraped; !strings.Contains(scraped, fmt.Sprintf(`server="server-%d"`, i+1)) {
			t.Errorf("%s does not speak of itself:\n%s", address, scraped)
		}
		expect(address+"/discovery/prometheus", user, http.StatusOK)
		expect(address+"/debug/pprof/heap", user, http.StatusForbidden)
		expect(address+"/debug/pprof/heap", admin.Token, http.StatusOK)
		expect(address+"/debug/pprof/cmdline", admin.Token, http.StatusNotFound)
		expect(address+"/debug/pprof/profile?seconds=999999", admin.Token, http.StatusBadRequest)
	}
	if n := strings.Count(all, `stint_queue_tasks{pool="",queue="root.default",state="placed"}`); n != 1 {
		t.Errorf("%d servers report the cluster", n)
	}

	signalProcess(t, d, "server-2", syscall.SIGKILL)
	left := admin.Addresses[0]
	expect(left+"/readyz", "", http.StatusServiceUnavailable)
	expect(left+"/healthz", "", http.StatusOK)
	if scraped := expect(left+"/metrics", user, http.StatusOK); !strings.Contains(scraped, "\nstint_raft_has_leader 0\n") {
		t.Errorf("without a leader:\n%s", scraped)
	}
}
