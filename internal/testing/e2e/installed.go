package e2e

// UseBinary has the harness drive an installed binary, in place of Main's.
func UseBinary(path string) { binary = path }
