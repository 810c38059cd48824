package logfile

import "golang.org/x/sys/unix"

// enoughFree is never short, however large the disk.
const enoughFree = 20 << 30

// DiskIsShort reports whether less than a tenth is free of the file system that
// holds dir, and less than 20 GiB.
func DiskIsShort(dir string) bool {
	var stat unix.Statfs_t
	block := func() uint64 { return uint64(stat.Bsize) }
	return unix.Statfs(dir, &stat) == nil && stat.Bavail*block() < min(stat.Blocks*block()/10, enoughFree)
}
