# What the scripts of same/ share. They print what must be alike on Slurm and on Stint.
unset BASH_ENV
export LC_ALL=C

# eventually COMMAND... waits until it succeeds.
eventually() {
	until "$@"; do
		((SECONDS < 200)) || exit 1
		sleep 0.1
	done
}

# queued ID STATES succeeds if squeue has the job's rows in just those states.
queued() { [ "$(squeue -h -j "$1" -o %t | sort | xargs)" = "$2" ]; }

# recorded ID [ROWS] waits until the job has left the queue, and sacct knows of its end.
recorded() {
	eventually queued "$1" ""
	eventually ended "$@"
}
ended() { [ "$(sacct -nXP -j "$1" -o JobName,State,End | grep -vc 'allocation\|Unknown\|PENDING\|RUNNING')" -ge "${2:-1}" ]; }

# hide ID puts a word in the place of a job's id, and drops who cancelled it.
hide() { sed -E "s#$PWD#DIR#g; s/ by [0-9]+//; s/$1/ID/g"; }
