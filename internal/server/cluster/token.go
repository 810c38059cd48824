package cluster

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/stint-scheduler/stint/internal/pki"
)

const (
	tokenPrefix  = "stint-join-1"
	secretLength = 26 // of rand.Text
)

// joinToken lets a machine and a cluster recognise each other: the pin proves
// the cluster, and the secret the machine.
type joinToken struct {
	kind   pki.Kind
	pin    string
	secret string
}

func newJoinToken(kind pki.Kind, pin string) joinToken {
	return joinToken{kind, pin, rand.Text()[:secretLength]}
}

func parseJoinToken(text string, want pki.Kind) (joinToken, error) {
	parts := strings.Split(strings.TrimSpace(text), ".")
	if len(parts) != 4 || parts[0] != tokenPrefix || len(parts[2]) != 2*sha256.Size || len(parts[3]) != secretLength {
		return joinToken{}, errors.New("that is not a whole join token; copy it again, or make one with `" + tokenCommand(want) + "`")
	}
	token := joinToken{pki.Kind(parts[1]), parts[2], parts[3]}
	if token.kind != want {
		return joinToken{}, fmt.Errorf("that join token is not for a %s; make one with `%s`", want, tokenCommand(want))
	}
	return token, nil
}

func tokenCommand(kind pki.Kind) string {
	if kind == pki.Server {
		return "stint server join-token --servers"
	}
	return "stint server join-token"
}

func (t joinToken) String() string {
	return strings.Join([]string{tokenPrefix, string(t.kind), t.pin, t.secret}, ".")
}

// hash is all that the state keeps. It covers the kind, so that an agent's
// token cannot be rewritten into a server's.
func (t joinToken) hash() string {
	sum := sha256.Sum256([]byte(t.String()))
	return hex.EncodeToString(sum[:])
}
