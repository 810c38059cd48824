package agent

import (
	"encoding/json"
	"path"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// clientFile returns the configuration with which a task calls the API. JSON is
// one of the forms that the client reads.
func (l launch) clientFile() []byte {
	var addresses []string
	for _, server := range l.GetServers() {
		addresses = append(addresses, "https://"+server)
	}
	config := map[string]any{"token": l.token, "ca": l.GetAuthority()}
	if len(addresses) > 0 {
		config["address"], config["addresses"] = addresses[0], addresses
	}
	text, _ := json.MarshalIndent(config, "", "  ") // strings always encode
	return append(text, '\n')
}

// clientVariable leads the client to that file.
func (a *Agent) clientVariable(l launch) string {
	return "STINT_CONFIG=" + path.Join(a.runner.SandboxWithin(&l.Assignment), job.ClientFile)
}
