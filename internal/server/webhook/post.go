package webhook

import (
	"bytes"
	"context"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// maxReply bounds what is read of a receiver's headers, and of its body.
const maxReply = 64 << 10

// Key signs one hook's requests, as the Standard Webhooks specification has it.
type Key []byte

// KeyOf derives a hook's key from its ID and the cluster's key. No log,
// snapshot or backup holds it in any form.
func KeyOf(clusterKey []byte, id string) (Key, error) {
	if len(clusterKey) < 32 {
		return nil, fmt.Errorf("the cluster's key has %d bytes, not 32", len(clusterKey))
	}
	return hkdf.Key(sha256.New, clusterKey, []byte(id), "stint webhooks v1", 32)
}

// Text returns the key as receivers are given it.
func (k Key) Text() string { return "whsec_" + base64.StdEncoding.EncodeToString(k) }

func (k Key) sign(id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// newClient returns a client that goes only where an administrator sent it.
func newClient(timeout time.Duration) *http.Client {
	return &http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxReply},
	}
}

// post makes one attempt at a delivery.
func post(ctx context.Context, client *http.Client, address string, key Key, id string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header = http.Header{
		"Content-Type":      {"application/json"},
		"User-Agent":        {"stint"},
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {key.sign(id, timestamp, body)},
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok && failure.Timeout() {
		return fmt.Errorf("no answer within %s", client.Timeout)
	} else if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxReply) // only so that the connection can be used again
	switch response.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("answered %d, and redirects are not followed", response.StatusCode)
	}
	return fmt.Errorf("answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
}

// withoutURL keeps an address, whose path may be a secret, out of logs.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
