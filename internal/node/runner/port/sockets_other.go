//go:build !linux

package port

import "errors"

// Listeners needs Linux.
func Listeners() ([]Listener, error) { return nil, errors.ErrUnsupported }
