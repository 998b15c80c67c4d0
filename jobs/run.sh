# shellcheck shell=bash
# The body of cluster.sbatch and hybrid.sbatch: runs hpcclust with the job's arguments.
#
# SLURM warns this shell with SIGUSR1 before the time limit. A run with --checkpoint is then told to
# save and stop, and the job goes back in the queue to resume from there.

readonly stopped_with_checkpoint=75
warned=false cancelled=false step=

if (($# == 0)); then
  echo "usage: sbatch [SLURM OPTION...] SCRIPT hcm|dbscan|chameleon INPUT -o RESULT [OPTION...]" >&2
  exit 2
fi

# shellcheck disable=SC2317 # A trap calls it.
pass_warning_on() {
  warned=true
  kill -USR1 "$step"
}
trap : USR1 # Without a checkpoint, the run's best chance is to use the time that is left.
for word; do
  case $word in --checkpoint | --checkpoint=*) trap pass_warning_on USR1 ;; esac
done
trap 'cancelled=true' TERM

threads=${SLURM_CPUS_PER_TASK:-1}
srun --kill-on-bad-exit --cpus-per-task="$threads" hpcclust "$1" --threads "$threads" "${@:2}" &
step=$!
# A trapped signal ends `wait` early.
while kill -0 "$step" 2>/dev/null; do wait "$step" || true; done
status=0
wait "$step" || status=$?

# SLURM would requeue even a job that has been cancelled, and its SIGTERM may not have arrived yet.
if ((status == stopped_with_checkpoint)) && $warned && ! $cancelled &&
  [[ $(squeue --noheader --format=%T --jobs="$SLURM_JOB_ID") == RUNNING ]]; then
  if ((${SLURM_RESTART_COUNT:-0} < HPCCLUST_MOST_REQUEUES)); then
    echo "The time limit is near: requeueing to resume from the checkpoint."
    scontrol requeue "$SLURM_JOB_ID"
  else
    echo "Not requeueing more than $HPCCLUST_MOST_REQUEUES times. Submit the same command to resume." >&2
  fi
fi
exit "$status"
