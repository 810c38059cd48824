package resource

// Quantities are amounts by name. Absent means zero, and zeros vanish.
type Quantities map[string]Amount
