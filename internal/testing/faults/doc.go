// Package faults holds tests that break a real cluster of processes while
// clients use it. They need root, iproute2 and nftables:
//
//	go test -tags faults ./internal/testing/faults          # short
//	go test -tags faults ./internal/testing/faults -long    # 100 leader kills, and more of each fault
//	go test -tags faults ./internal/testing/faults -v -timeout 2h -run LeadersAreKilled -kills 1000
//
// They run in network, mount and pid namespaces of their own, so nothing of
// them reaches the machine or outlives them.
package faults
