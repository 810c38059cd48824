set -eux
cat >Snakefile <<'END'
rule first:
    output: "first.txt"
    threads: 2
    shell: "echo $SLURM_CPUS_ON_NODE > {output}"

rule second:
    input: "first.txt"
    output: "second.txt"
    shell: "cp {input} {output}"

rule broken:
    output: "broken.txt"
    shell: "touch {output}; exit 3"
END
run() { snakemake --slurm --jobs 2 --default-resources mem_mb=1000 runtime=5 -- "$@"; }
run second.txt
[ "$(cat second.txt)" = 2 ]
if run broken.txt 2>said; then exit 1; fi
grep "SLURM status is: 'FAILED'" said
[ "$(sacct -nXP -o State | xargs)" = "COMPLETED COMPLETED FAILED" ]
