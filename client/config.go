package client

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/format/strict"
	"github.com/stint-scheduler/stint/internal/format/textfile"
)

// ConfigFile is the name of the client's configuration in a directory.
const ConfigFile = "client.yaml"

const maxConfigBytes = 1 << 20

// ErrNoConfig means that LoadConfig found no file.
var ErrNoConfig = errors.New("no cluster is configured")

// Config says where a cluster is, and who to be there.
type Config struct {
	// Address is the URL of the server to try first.
	Address string `yaml:"address"`
	// Addresses are other servers of the same cluster. They may repeat Address.
	Addresses []string `yaml:"addresses,omitempty"`
	// Token is sent as a bearer token.
	Token string `yaml:"token"`
	// CA is the cluster's own certificate authority, in PEM. Without it, https
	// addresses are verified against the system's authorities.
	CA string `yaml:"ca,omitempty"`
	// Page is a URL of the web page that outlasts any one server, for `stint ui` to link to.
	Page string `yaml:"page,omitempty"`
}

// LoadConfig reads the file named by STINT_CONFIG, else the user's
// configuration, else the one in the default directory of `stint dev`.
func LoadConfig() (Config, error) {
	if path := os.Getenv("STINT_CONFIG"); path != "" {
		config, err := ReadConfig(path)
		if errors.Is(err, fs.ErrNotExist) {
			return Config{}, fmt.Errorf("%w: STINT_CONFIG names %s, which does not exist; correct or unset it", ErrNoConfig, path)
		}
		return config, err
	}
	var paths []string
	if path, err := UserConfigPath(); err == nil {
		paths = append(paths, path)
	}
	if dir, err := DevDir(); err == nil {
		paths = append(paths, filepath.Join(dir, ConfigFile))
	}
	for _, path := range paths {
		if config, err := ReadConfig(path); !errors.Is(err, fs.ErrNotExist) {
			return config, err
		}
	}
	return Config{}, fmt.Errorf("%w: start one with `stint dev`, or set STINT_CONFIG to the %s of one", ErrNoConfig, ConfigFile)
}

// UserConfigPath returns where the user's configuration is kept:
// stint/client.yaml under XDG_CONFIG_HOME, or else under ~/.config.
func UserConfigPath() (string, error) {
	return userPath("XDG_CONFIG_HOME", ".config", ConfigFile)
}

// DevDir returns the default data directory of `stint dev`: stint/dev under
// XDG_STATE_HOME, or else under ~/.local/state.
func DevDir() (string, error) {
	return userPath("XDG_STATE_HOME", ".local/state", "dev")
}

func userPath(variable, underHome, name string) (string, error) {
	base := os.Getenv(variable)
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w; set it or %s", err, variable)
		}
		base = filepath.Join(home, underHome)
	}
	return filepath.Join(base, "stint", name), nil
}

// ReadConfig reads one configuration file.
func ReadConfig(path string) (Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return Config{}, err
	}
	defer file.Close()
	text, err := textfile.Read(file, path, maxConfigBytes)
	if err != nil {
		return Config{}, err
	}
	nodes, err := strict.Parse(path, string(text))
	if err != nil {
		return Config{}, err
	}
	if len(nodes) != 1 {
		return Config{}, fmt.Errorf("%s: holds %d documents; write one, with an address and a token", path, len(nodes))
	}
	var config Config
	err = strict.Object(nil,
		strict.NewField("address", strict.String(), func(c *Config) *string { return &c.Address }, ""),
		strict.NewField("addresses", strict.List(strict.String()), func(c *Config) *[]string { return &c.Addresses }, ""),
		strict.NewField("token", strict.String(), func(c *Config) *string { return &c.Token }, ""),
		strict.NewField("ca", strict.String(), func(c *Config) *string { return &c.CA }, ""),
		strict.NewField("page", strict.String(), func(c *Config) *string { return &c.Page }, ""),
	).Decode(nodes[0], &config)
	if err != nil {
		return Config{}, err
	}
	if _, err := config.servers(); err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	// A sign-in code goes to the page, so the rules for a server's address hold for it.
	if config.Page != "" {
		if _, err := newHTTPTransport(config.Page, nil); err != nil {
			return Config{}, fmt.Errorf("%s: page: %w", path, err)
		}
	}
	return config, nil
}

// Save writes the configuration atomically, readable by its owner only.
func (c Config) Save(path string) error {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(c), encoder.Close()); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(path, text.Bytes())
}
