package replica

// Indexes returns the last entry in this server's log, and the last that it has applied.
func (r *Replica) Indexes() (last, applied uint64) { return r.raft.LastIndex(), r.raft.AppliedIndex() }
