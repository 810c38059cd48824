//go:build outside

package e2e

import "testing"

func TestSlurmArraysOfGangsKeepTheirCapAndAreMadeWhole(t *testing.T) {
	t.Parallel()
	s := startSlurmShell(t, "--agents", "2")
	s.Run("apply", s.File(`{kind: queues, queues: [{name: default, submit: "*", defaultResources: {mem: 200MiB}}]}`))
	s.want(`id=$(sbatch --parsable -N2 -a 1-3%1 --wrap 'echo $SLURM_MEM_PER_NODE; sleep 100'); eventually test -s slurm-${id}_1.out
		cat slurm-${id}_1.out; scancel ${id}_2; squeue -h -j ${id}_3 -o '%t %r'
		scontrol update job $id TimeLimit=9 && squeue -h -j $id -o %l | xargs
		scancel $(squeue -h -j ${id}_1 -o %A); eventually queued ${id}_3 R; scancel $id; recorded $id 3
		scontrol hold ${id}_9 2>/dev/null || echo "no such member"
		for flags in '-a 0-1000' '-a 1-300%1' "-a 1-3 -d aftercorr:$id" "-d afternotok:$id"; do sbatch -N2 $flags --wrap true 2>/dev/null || echo refused; done
		squeue -h | wc -l`, `
		200
		PD Dependency
		9:00 9:00
		no such member
		refused
		refused
		refused
		refused
		0`)
}

func TestSlurmArraysOfGangsOutlastHistory(t *testing.T) {
	t.Parallel()
	s := startSlurmShell(t, "--agents", "2", "--history-jobs", "1")
	s.want(`sbatch -WQ -N2 -a 0-2%1 --wrap 'exit $((SLURM_ARRAY_TASK_ID == 1))'
		dropped() { ! stint job status $(id -un)/slurm/1_$1 &>/dev/null; }; eventually dropped 0; eventually dropped 1
		for id in 1 1_1 2; do sacct -nXP -j $id -o JobID,JobIDRaw,State; done`, `
		1_0|2|COMPLETED
		1_1|3|FAILED
		1_2|4|COMPLETED
		1_1|3|FAILED
		1_0|2|COMPLETED`)
}
