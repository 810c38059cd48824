#!/bin/busybox sh
# The first process of the guest in guest_test.go. It runs the package's tests
# under cgroup v2, from each kind of group that an agent may be started in.

# runc cannot pivot out of the initial file system, so move to a tmpfs.
if [ ! -e /moved ]; then
	/bin/busybox mkdir /new
	/bin/busybox mount -t tmpfs -o mode=755 tmpfs /new
	/bin/busybox cp -a /bin /lib /lib64 /init /new/
	: >/new/moved
	exec /bin/busybox switch_root /new /init
fi
/bin/busybox --install -s /bin
export PATH=/bin CI=true
mkdir -p /proc /sys /dev /etc
mkdir -p -m 1777 /tmp /var/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd/1 /dev/stdout
ln -s /proc/self/fd/2 /dev/stderr
printf 'root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/:/bin/sh\n' >/etc/passwd
ip link set lo up
insmod /lib/overlay.ko*
cd /sys/fs/cgroup || exit
echo '+cpu +memory +pids' >cgroup.subtree_control

# inside GROUP COMMAND... runs a command as the only process of a new group,
# which must afterwards be as it was.
inside() {
	group=$1
	shift
	mkdir -p "$group"
	sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$group" "$@" && rmdir "$group"
}
scenario() {
	name=$1
	shift
	if "$@"; then echo "scenario $name passed"; else echo "scenario $name failed"; fi
}
limits='OutOfMemory|ShareOnly|ProcessLimit|CPUWeight|GroupsLie'

scenario root-group runner.test -test.parallel 3 -test.run \
	"($limits|OwnGPUs|DieFirst|OwnTemp|Usage|KillReaches|FoundAgain|LosesNoExit|ForkingAway|ExecRuns|WithoutRights|ContainerSurvives|ContainerIsHeld|ContainerGets|LockMemory|RunsItsImage|ARoleCannot|CanBindItsOwn|WellKnownPort)"

scenario delegated inside service runner.test -test.parallel 1 -test.run 'OutOfMemory|GroupsLie|ContainerIsHeld'

mkdir user && chown 1000 user user/cgroup.procs user/cgroup.subtree_control
scenario delegated-to-a-user inside user su user -c "exec /bin/runner.test -test.parallel 2 -test.run '$limits'"

mkdir shared
sleep 600 &
echo $! >shared/cgroup.procs
scenario shared sh -c 'echo $$ >shared/cgroup.procs && IN_SHARED_GROUP=1 exec runner.test -test.run SharedGroup'

poweroff -f
