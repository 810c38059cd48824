package agent

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

// policy decides whom a role's tasks run as. It is the node's own: nothing that
// a server sends can widen it.
type policy struct {
	ownUser   bool // every task runs as the agent's user
	onlyRole  string
	allowRoot []string
}

func newPolicy(config Config, uid int) (policy, error) {
	if uid != 0 && !config.Dev && config.Role == "" {
		return policy{}, errors.New("an agent that is not root runs tasks as its own user, and so serves one role; name it with --role, or run the agent as root")
	}
	if config.Role != "" {
		if err := job.CheckName("", "role", config.Role); err != nil {
			return policy{}, fmt.Errorf("--role: %w", err)
		}
	}
	return policy{ownUser: uid != 0 || config.Dev, onlyRole: config.Role, allowRoot: config.AllowRoot}, nil
}

// account returns whom to run a role's task as; nil is the agent's own user.
func (p policy) account(role, name string) (*runner.Account, error) {
	switch {
	case p.onlyRole != "" && role != p.onlyRole:
		return nil, fmt.Errorf("this node serves only role %s, not %s", p.onlyRole, role)
	case p.ownUser:
		return nil, nil
	case name == "":
		return nil, fmt.Errorf("role %s has no Unix account to run as; give it one with `account` in a `kind: role` document", role)
	}
	account, err := runner.LookupAccount(name)
	if err != nil {
		return nil, err
	}
	if account.UID == 0 && !slices.Contains(p.allowRoot, role) {
		return nil, fmt.Errorf("role %s would run as root (account %s); give the role another account, or start the agent with --allow-root %s", role, name, role)
	}
	return account, nil
}

// CheckAccounts refuses a configuration under which this process could run no task.
func (c Config) CheckAccounts() error {
	_, err := newPolicy(c, os.Geteuid())
	return err
}
