// Package manual has only tests, which keep the README, the changelog and docs/
// true. They read the pages themselves, so there is no second copy of an example to drift.
//
// The words after a block's opening fence say how it is checked:
//
//	console          run against a real cluster, with -tags manual
//	yaml, json, xml  read as documents or as a scenario; JSON without a kind only as JSON
//	yaml in=KIND     read as part of a document of that kind
//	... file=NAME    also saved, for the page's later commands
//	... not-run      needs root, other machines or other programs
//	text, or none    not an example
//
// A page's console blocks are one session, in a directory with a copy of examples/.
// Its cluster is that of its own `stint dev` line, or else the quickstart, and
// stands in for 127.0.0.1:7420; $TOKEN is the administrator's. A command follows
// "$ ", and must exit 0 unless its comment says "exits N". Output, if any is
// shown, must match but for spaces and empty lines. In it "…" stands for any text,
// and alone on a line for any lines. Commands that only read are repeated until
// they match.
//
// Every stint command and flag that a page mentions, run or not, must be in the
// command line's reference.
package manual
