package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

// Account is a Unix account that tasks run as.
type Account struct {
	Name     string
	UID, GID uint32
	Groups   []uint32
}

// LookupAccount finds an account of this node, with its groups.
func LookupAccount(name string) (*Account, error) {
	found, err := user.Lookup(name)
	if errors.As(err, new(user.UnknownUserError)) {
		return lookupByTools(name)
	} else if err != nil {
		return nil, fmt.Errorf("look up account %q: %w", name, err)
	}
	groups, err := found.GroupIds()
	if err != nil {
		return nil, fmt.Errorf("look up the groups of account %q: %w", name, err)
	}
	return newAccount(name, append([]string{found.Uid, found.Gid}, groups...))
}

// lookupByTools asks id(1), which unlike a static binary also sees accounts
// that come from a directory service.
func lookupByTools(name string) (*Account, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var numbers []string
	for _, flag := range []string{"-un", "-u", "-g", "-G"} {
		output, err := exec.CommandContext(ctx, "id", flag, "--", name).Output()
		// id also takes a number for a name.
		if err != nil || flag == "-un" && strings.TrimSpace(string(output)) != name {
			return nil, fmt.Errorf("account %q does not exist on this node; create it, or give the role another account", name)
		}
		if flag != "-un" {
			numbers = append(numbers, strings.Fields(string(output))...)
		}
	}
	return newAccount(name, numbers)
}

// newAccount takes the user's number, its group's, and those of further groups.
func newAccount(name string, numbers []string) (*Account, error) {
	ids := make([]uint32, len(numbers))
	for i, number := range numbers {
		id, err := strconv.ParseUint(number, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("look up account %q: %w", name, err)
		}
		ids[i] = uint32(id)
	}
	if len(ids) < 2 {
		return nil, fmt.Errorf("look up account %q: it has no group", name)
	}
	return &Account{Name: name, UID: ids[0], GID: ids[1], Groups: ids[2:]}, nil
}

// user returns whom the keeper must become, or nil if it is that already.
func (a *Account) user() (*protocol.User, error) {
	switch own := os.Geteuid(); {
	case a == nil || own != 0 && int(a.UID) == own:
		return nil, nil
	case own != 0:
		return nil, fmt.Errorf("cannot run as account %q: the agent is not root", a.Name)
	}
	return &protocol.User{UID: a.UID, GID: a.GID, Groups: a.Groups}, nil
}

var ownName = sync.OnceValue(func() string {
	if own, err := user.Current(); err == nil {
		return own.Username
	}
	return strconv.Itoa(os.Geteuid())
})

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// baseEnv returns the variables that a task outside a container starts from.
func (a *Account) baseEnv(sandbox string) []string {
	return append(a.identityEnv(sandbox), "PATH="+defaultPath)
}

func (a *Account) identityEnv(sandbox string) []string {
	name := ownName()
	if a != nil {
		name = a.Name
	}
	return []string{"HOME=" + sandbox, "USER=" + name, "LOGNAME=" + name, "STINT_SANDBOX=" + sandbox}
}

// Getenv returns a variable that the agent gives the task, or one that names its account.
func (l *Launch) Getenv(name string) string {
	for _, pair := range slices.Backward(append(l.Account.identityEnv(""), l.Env...)) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}
