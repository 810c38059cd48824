# An array's variables, ids and files, and how its members are listed, cancelled and capped.
id=$(sbatch --parsable -H -J sweep -a 3,5-11:2%2 -o 'out-%4a-%x-%%.txt' -e 'err-%A_%a' --wrap '
	echo "$SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT, $SLURM_ARRAY_TASK_MIN to $SLURM_ARRAY_TASK_MAX"
	echo "$SLURM_JOB_ID" >"id-$SLURM_ARRAY_TASK_ID"; echo "$SLURM_ARRAY_JOB_ID" >&2
	mkdir running-1 2>/dev/null && mine=1 || { mkdir running-2 && mine=2; } || exit 99
	rmdir running-$mine
	exit $((SLURM_ARRAY_TASK_ID % 5))')
{
	squeue -j "$id" -o '%i %j %t %r %F %K %D %M %N|%R'
	squeue -hr -j "$id" -o '%i %K'
	squeue -h -j "${id}_7" -O JobArrayID:' ',StateCompact:.4,Name:3'|'
	scontrol release "$id"
	recorded "$id" 5
	ls out-* err-*
	cat out-* "err-${id}_3"
	sacct -nXP -j "$id" -o JobID,State,ExitCode | sort -V
	sacct -nP -j "${id}_7" -o JobID,JobName,State
	echo "$(cat id-* | sort -u | wc -l) ids; the last member has $(cat id-11)"
	[ "$(sacct -nXP -j "${id}_5" -o JobIDRaw)" = "$(cat id-5)" ] && echo "sacct knows a member's own id"
	sacct -nXP -j "$(cat id-9)" -o JobID
} | hide "$id"

sbatch -W -a 0-2 --wrap 'exit $SLURM_ARRAY_TASK_ID' >said
echo "--wait exits with $?"
ls slurm-* | hide "$(cut -d' ' -f4 said)"

id=$(sbatch --parsable -c 4 -a 1-6 --wrap 'sleep 100')
{
	eventually queued "$id" "PD R R"
	squeue -h -j "$id" -o '%i %T' | sort
	scancel "${id}_[4-5]"
	squeue -h -j "$id" -t PD -o %i
	scancel -t PENDING "$id"
	queued "$id" "R R" && echo "those that run go on"
	scancel "$id"
	recorded "$id" 3
	sacct -nXP -j "${id}_1" -o JobID,State,ExitCode
} | hide "$id"
