package schema

// The states of a task.
const (
	Staging     TaskState = "TASK_STAGING"
	Starting    TaskState = "TASK_STARTING"
	Running     TaskState = "TASK_RUNNING"
	Killing     TaskState = "TASK_KILLING"
	Unreachable TaskState = "TASK_UNREACHABLE"
	Unknown     TaskState = "TASK_UNKNOWN"
	Finished    TaskState = "TASK_FINISHED"
	Failed      TaskState = "TASK_FAILED"
	Killed      TaskState = "TASK_KILLED"
	Invalid     TaskState = "TASK_ERROR"
	Lost        TaskState = "TASK_LOST"
	Dropped     TaskState = "TASK_DROPPED"
	Gone        TaskState = "TASK_GONE"
)

// Terminal reports whether no other state can follow.
func (s TaskState) Terminal() bool {
	switch s {
	case "", Staging, Starting, Running, Killing, Unreachable, Unknown:
		return false
	}
	return true
}

// Get returns the value of the first label with a key, or "".
func (l *Labels) Get(key string) string {
	for i := 0; l != nil && i < len(l.Labels); i++ {
		if label := l.Labels[i]; label.Key == key && label.Value != nil {
			return *label.Value
		}
	}
	return ""
}
