#!/bin/sh
# Runs a command as nobody, in a directory that becomes its home, with no network
# but loopback and no sight of the machine's processes, cgroups or sockets.
# Whatever it starts ends with it.
set -eu
if [ $$ != 1 ]; then
	exec unshare --net --mount --pid --ipc --uts --fork --kill-child --mount-proc sh "$0" "$@"
fi
mount -t tmpfs tmpfs /sys/fs/cgroup
mount -t tmpfs tmpfs /run
hostname localhost
ip link set lo up
# Slurm's resolver answers only if there is an address besides 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
chown -R nobody:nogroup .
env -i HOME="$PWD" USER=nobody PATH="$SANDBOX_PATH" setpriv --reuid nobody --regid nogroup --clear-groups "$@"
