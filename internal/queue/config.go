// Package queue is the tree through which teams share a cluster: its
// configuration, and the guarantees and maxima that follow from it. It uses
// only integers, and its types are stored: a field keeps its cbor number for ever.
package queue

// Config is a whole queue tree as an operator states it.
type Config struct{}
