//go:build !linux

package proc

// UnmapStartup does nothing on this system.
func UnmapStartup() {}
