# An array whose members have two nodes each, and run one after another.
id=$(sbatch --parsable -H -N2 -a 2-8:2%1 -o 'out-%A_%a' --wrap '
	mkdir running || exit 99
	echo "$SLURM_JOB_ID" >"id-$SLURM_ARRAY_TASK_ID"
	echo "$SLURM_ARRAY_JOB_ID, $SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT, in $TMPDIR"
	srun -l printenv SLURM_ARRAY_TASK_ID | sort
	rmdir running
	exit $((SLURM_ARRAY_TASK_ID % 8))')
after=$(sbatch --parsable -d "afterany:$id" -o after --wrap 'ls id-* | xargs')
{
	squeue -hr -j "$id" -o '%i %t %F %K %D'
	scancel "${id}_4"
	scontrol update JobId="$id" TimeLimit=7
	squeue -hr -j "${id}_6" -o '%i %l'
	scontrol release "$id"
	recorded "$after"
	recorded "$id" 3
	cat out-* after
	sacct -nXP -j "$id" -s CD,F -S now-1hour -E now -o JobID,State,ExitCode,NNodes | sort
	for index in 2 8; do
		[ "$(sacct -nXP -j "${id}_$index" -o JobIDRaw)" = "$(cat "id-$index")" ] && echo "sacct knows a member's own id"
	done
	sacct -nXP -j "$(cat id-2)" -o JobID
} | hide "$id"

sbatch -W -N2 -a 0-1 -o /dev/null --wrap 'exit $((SLURM_ARRAY_TASK_ID * 3))' >/dev/null
echo "--wait exits with $?"

id=$(sbatch --parsable -N2 -a 1-3%1 --wrap 'sleep 100')
eventually queued "${id}_1" R
scancel "$id"
recorded "$id"
sacct -nXP -j "$id" -o State | hide "$id" | sort -u
