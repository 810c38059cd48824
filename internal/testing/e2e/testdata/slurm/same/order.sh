# Dependencies, holds and begin times.
submit() { sbatch --parsable -o /dev/null "${@:2}" --wrap "$1"; }
good=$(submit true -H)
bad=$(submit 'exit 1' -H)
parts=$(submit 'exit $((SLURM_ARRAY_TASK_ID == 2))' -H -a 1-2)
waiting=()
for dependency in "after:$good" "afterok:$good" "afterok:$good:$bad" "afternotok:$bad" "afternotok:$good" "afterany:$bad,afterok:$good" "afterok:${parts}_1" "afterok:$parts"; do
	waiting+=("$(submit true -d "$dependency")")
done
each=$(submit true -a 1-2 -d "aftercorr:$parts")
squeue -h -j "$good,${waiting[0]}" -o '%t %r' -S i
scontrol release "$good,$bad" "$parts"
for id in "${waiting[@]}"; do
	recorded "$id"
	sacct -nXP -j "$id" -o State | hide none
done | xargs
recorded "$each" 2
sacct -nXP -j "${each}_1" -o State

for n in 1 2 3; do last=$(submit "echo start $n >>turns; sleep 0.2; echo end $n >>turns" -J alone -d singleton); done
recorded "$last"
xargs <turns

later=$(submit true --begin=now+1hour -t 10 -J later --nice=5)
squeue -h -n later -o '%t %r %l %y'
scontrol update JobId="$later" TimeLimit=5
squeue -h --me --name later -o %l
scancel --name later
recorded "$later"
sacct -nXP -j "$later" -o State,ExitCode,NodeList,Elapsed | hide none
scancel "$later"
echo "cancelling it again: $?"
squeue -j 99999999 2>&1
echo "an unknown job: $?"
