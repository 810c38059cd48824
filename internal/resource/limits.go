package resource

// Limits are ceilings by name. Absent means unlimited, and zero means none.
type Limits map[string]Amount
