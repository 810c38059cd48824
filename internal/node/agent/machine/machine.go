// Package machine finds out what a node has to offer.
package machine

import (
	"net"
	"os"
	"runtime"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

const mebibyte = 1 << 20

// defaultPorts lie below the range from which Linux takes ephemeral ports.
var defaultPorts = resource.Range{Begin: 20000, End: 32000}

// Resources returns the cpus and memory that this process may use, the size of
// the file system that holds dir, and the default ports.
func Resources(dir string) (resource.Resources, error) {
	cpus, memory, err := capacity()
	if err != nil {
		return nil, err
	}
	disk, err := diskSize(dir)
	if err != nil {
		return nil, err
	}
	return resource.Resources{
		{Name: resource.CPUs, Scalar: cpus},
		{Name: resource.Mem, Scalar: resource.Amount(memory/mebibyte) * resource.One},
		{Name: resource.Disk, Scalar: min(resource.Amount(disk/mebibyte)*resource.One, resource.MaxPerHolder)},
		{Name: resource.Ports, Kind: resource.KindRanges, Ranges: resource.Ranges{defaultPorts}},
	}, nil
}

// Attributes returns what every node says about itself.
func Attributes() map[string]string {
	return map[string]string{"os": runtime.GOOS, "arch": runtime.GOARCH}
}

// Address returns where other machines most likely reach this one: the first
// global address of an interface that is up, IPv4 before IPv6.
func Address() string {
	interfaces, _ := net.Interfaces() // without them, the host's name will do
	var fallback string
	for _, device := range interfaces {
		if device.Flags&net.FlagRunning == 0 {
			continue
		}
		addresses, _ := device.Addrs()
		for _, address := range addresses {
			network, ok := address.(*net.IPNet)
			switch {
			case !ok || !network.IP.IsGlobalUnicast():
			case network.IP.To4() != nil:
				return network.IP.String()
			case fallback == "":
				fallback = network.IP.String()
			}
		}
	}
	if fallback == "" {
		fallback, _ = os.Hostname()
	}
	return fallback
}
