package cluster

import "time"

const (
	// touchElections is how many election timeouts a server may go without a
	// leader before it doubts its state.
	touchElections = 10
	// soughtFor is longer than a node takes to try every server again.
	soughtFor = 2 * callTimeout
)

// CutOff reports whether the cluster may be going on without this server, so
// that its state is out of date. Having no leader does not show that, since
// there may be none at all. But then the nodes ask every server for one, again
// and again; if they do not come, they have found one elsewhere.
func (s *Server) CutOff() bool {
	if s.replica.OutOfTouch() < touchElections*s.replica.ElectionTimeout() {
		return false
	}
	sought := s.sought.Load()
	return sought == nil || time.Since(*sought) > soughtFor
}
