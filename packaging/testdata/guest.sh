#!/bin/busybox sh
# The guest of guest_test.go. As the first process it sets up a machine and
# becomes systemd, which runs it again as a service.

if [ $$ = 1 ] && [ ! -e /moved ]; then
	# Units' sandboxes cannot be made on the initial file system, so move to a tmpfs.
	/bin/busybox mkdir /new
	/bin/busybox mount -t tmpfs -o mode=755 tmpfs /new
	/bin/busybox cp -a /bin /lib /lib64 /init /new/
	: >/new/moved
	exec /bin/busybox switch_root /new /init
elif [ $$ = 1 ]; then
	/bin/busybox --install -s /bin
	mkdir -p /proc /sys /dev /run /usr /home /root /var/lib /etc/stint /etc/systemd/system
	mkdir -m 1777 /tmp /var/tmp
	ln -s /bin /lib /usr/
	printf 'root:x:0:0::/:/bin/sh\nstint:x:900:900::/:/bin/sh\nshop:x:1000:1000::/:/bin/sh\n' >/etc/passwd
	printf 'root:x:0:\nstint:x:900:\nshop:x:1000:\n' >/etc/group
	echo 0123456789abcdef0123456789abcdef >/etc/machine-id
	for target in sysinit basic; do echo '[Unit]' >/etc/systemd/system/$target.target; done
	printf '[Manager]\nDefaultStandardOutput=null\nShowStatus=no\n' >/etc/systemd/system.conf
	printf '[Service]\nExecStart=/init\nStandardOutput=tty\nExecStopPost=/bin/poweroff -f\n' >/etc/systemd/system/test.service
	echo 'STINT_SERVER_FLAGS=--name s1 --listen 127.0.0.1:7420' >/etc/stint/server.env
	exec /lib/systemd/systemd --unit=test.service
fi

scenario() {
	name=$1
	shift
	for _ in $(seq 60); do
		if "$@" >/last 2>&1; then
			echo "scenario $name passed"
			return
		fi
		sleep 1
	done
	echo "scenario $name failed"
	tail -n 30 /last /var/lib/stint-agent/keeper/log
	systemctl --no-pager status stint-server stint-agent
	exit
}
export STINT_CONFIG=/var/lib/stint-server/client.yaml
systemctl --version | head -n 1
systemctl start stint-server
scenario join stint server join-token
grep -o 'STINT_JOIN_TOKEN=[^ ]*' /last >/etc/stint/agent.env
echo 'STINT_AGENT_FLAGS=--name n1 --join 127.0.0.1:7420' >>/etc/stint/agent.env
systemctl start stint-agent
cat >/web.yaml <<'END'
kind: role
role: shop
account: shop
---
kind: service
job: shop/prod/web
command: echo $$ >pid; exec sleep 86400
resources: {mem: 64MiB}
END
scenario apply stint apply --wait /web.yaml

# held checks that the agent serves the same task, which is in a scope and has its limit.
held() {
	task=$(cat /var/lib/stint-agent/tasks/t1/sandbox/pid) &&
		group=$(cut -d: -f3 "/proc/$task/cgroup") &&
		echo "$group" | grep '/stint-tasks-.*[.]scope/' &&
		grep -x 67108864 "/sys/fs/cgroup$group/memory.max" &&
		stint exec shop/prod/web/0 -- test -d "/proc/$task" </dev/null
}
scenario start held
systemctl restart stint-agent
scenario restart held
systemctl kill --signal KILL stint-agent
scenario kill held
scenario new-task stint run --role shop -- grep unreserved /proc/self/cgroup
scenario last-to-die grep -x -e -999 "/proc/$(cut -d' ' -f4 "/proc/$task/stat")/oom_score_adj"
