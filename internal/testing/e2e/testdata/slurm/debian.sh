#!/bin/bash
# Starts Debian's Slurm with accounting and two nodes like the test's, and runs
# each script of same/ on it. What NAME.sh prints goes to NAME.got.
set -eu
mkdir -p state spool db /run/munge
chmod 755 /run/munge
export SLURM_CONF=$PWD/slurm.conf
cat >slurm.conf <<END
ClusterName=stint
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=nobody
SlurmdUser=nobody
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool/%n
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd-%n.pid
FirstJobId=5000
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/linux
AccountingStorageType=accounting_storage/slurmdbd
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1
DependencyParameters=kill_invalid_depend
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=agent-1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=4 RealMemory=4096
NodeName=agent-2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=4 RealMemory=4096
PartitionName=all Nodes=ALL Default=YES
END
echo CgroupPlugin=cgroup/v1 >cgroup.conf
(
	umask 077
	head -c 64 /dev/urandom >munge.key
	printf '%s\n' DbdHost=localhost SlurmUser=nobody "PidFile=$PWD/slurmdbd.pid" \
		StorageType=accounting_storage/mysql StorageHost=127.0.0.1 StorageUser=root >slurmdbd.conf
)
munged --foreground --key-file munge.key --seed-file "$PWD/munge.seed" &>munged.log &
mariadbd --no-defaults --datadir="$PWD/db" --socket="$PWD/db.sock" --bind-address=127.0.0.1 --skip-grant-tables \
	--innodb-flush-log-at-trx-commit=0 --innodb-log-file-size=8M &>mariadbd.log &
until [ -S db.sock ]; do sleep 0.2; done
slurmdbd -D &>slurmdbd.log &
until sacctmgr -i add cluster stint &>/dev/null; do sleep 1; done
slurmctld -D &>slurmctld.log &
slurmd -D -N agent-1 &>slurmd-1.log &
slurmd -D -N agent-2 &>slurmd-2.log &
until [ "$(sinfo -h -o '%D %T')" = "2 idle" ]; do sleep 1; done

for script in "$PWD"/same/*.sh; do
	mkdir "${script%.sh}"
	(cd "${script%.sh}" && BASH_ENV=$HOME/prelude.sh bash "$script" >"${script%.sh}.got" </dev/null) || true
done
