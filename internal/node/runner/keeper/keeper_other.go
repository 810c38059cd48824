//go:build !linux

package keeper

import "errors"

// Run fails: tasks run only on Linux.
func Run([]string) error { return errors.New("the keeper runs only on Linux") }
