package inside

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
)

// Probe checks a task's port on loopback as Mesos does: a connection for tcp://,
// and otherwise an answer from 200 to 399, whatever the certificate.
func Probe(ctx context.Context, target string) error {
	if address, isTCP := strings.CutPrefix(target, "tcp://"); isTCP {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	status, err := statusOf(ctx, target)
	if err == nil && (status < http.StatusOK || status >= http.StatusBadRequest) {
		return fmt.Errorf("the answer was %d %s", status, http.StatusText(status))
	}
	return err
}

func statusOf(ctx context.Context, target string) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return 0, err
	}
	transport := http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return response.StatusCode, nil
}
