package client_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stint-scheduler/stint/client"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSavedConfigIsPrivateAndReadsBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", client.ConfigFile)
	want := client.Config{Address: "https://a:1", Addresses: []string{"https://a:1", "https://b:1"}, Token: "0123"}
	if err := want.Save(path); err != nil {
		t.Fatal(err)
	}
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("mode is %v", mode)
	}
	if diff := cmp.Diff(want, must(client.ReadConfig(path))); diff != "" {
		t.Error(diff)
	}
}

func TestConfigIsLookedForInOrder(t *testing.T) {
	for _, variable := range []string{"STINT_CONFIG", "XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		t.Setenv(variable, "")
	}
	t.Setenv("HOME", t.TempDir())
	if _, err := client.LoadConfig(); !errors.Is(err, client.ErrNoConfig) {
		t.Fatalf("with no file: %v", err)
	}
	save := func(path, token string) {
		t.Helper()
		if err := (client.Config{Address: "http://localhost:1", Token: token}).Save(path); err != nil {
			t.Fatal(err)
		}
		if got := must(client.LoadConfig()).Token; got != token {
			t.Errorf("read the %s file, want the %s one", got, token)
		}
	}
	save(filepath.Join(must(client.DevDir()), client.ConfigFile), "dev")
	save(must(client.UserConfigPath()), "user")

	named := filepath.Join(t.TempDir(), "named.yaml")
	t.Setenv("STINT_CONFIG", named)
	if _, err := client.LoadConfig(); !errors.Is(err, client.ErrNoConfig) {
		t.Errorf("a missing STINT_CONFIG must not lead to another cluster: %v", err)
	}
	save(named, "named")
}

func TestConfigFiles(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeffaddress: http://localhost:1/\r\ntoken: t\r\n": "",
		`{"address": "http://[::1]:1", "token": "t"}`:        "",
		"address: https://a:1\ntokn: t":                      `client.yaml:2:1: unknown field "tokn"; did you mean "token"?`,
		"address: https://a:1":                               "token is missing",
		"token: t":                                           "address is missing",
		"":                                                   "holds 0 documents",
		"address: localhost:1\ntoken: t":                     "not a server's URL",
		"address: https://a:1\ntoken: t\nca: ca.pem":         "ca holds no certificate",
		"address: http://a.example:1\ntoken: t":              "in the clear",
		"address: https://a\ntoken: t\npage: http://b":       "page: address http://b would send",
		"address: https://a\ntoken: t\npage: https://b":      "",
		"addresses: [https://a, http://192.0.2.1]\ntoken: t": "in the clear",
	} {
		path := filepath.Join(t.TempDir(), client.ConfigFile)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := client.ReadConfig(path); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
