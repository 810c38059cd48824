// Package upgrade tests that what the last release stored opens whole.
//
// Its plain tests read what that release's binary wrote into testdata. Those
// with the tag upgrade run the binary itself, which .ci/run builds:
//
//	go test -tags upgrade ./internal/testing/upgrade -old PATH
//
// After a release, add -record FILE to write the fixture of that release. Those
// of earlier ones are never rewritten.
package upgrade
