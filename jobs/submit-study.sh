#!/bin/bash
# Submits a study: one job for each layout of ranks and threads, and a report that waits for them all.
# Submitting it again runs only what is missing. Further options go to `hpcclust sweep`.
#   jobs/submit-study.sh experiments/hcm.toml FOLDER [--profile NAME] [--input FILE]
set -e
if (($# < 2)); then
  echo "usage: $0 STUDY.toml FOLDER [OPTION OF hpcclust sweep...]" >&2
  exit 2
fi
study=$(realpath -- "$1") folder=$2
options=(--profile lomonosov "${@:3}")
jobs=$(dirname -- "$(realpath -- "$0")")
# shellcheck source=jobs/site.sh
source "${HPCCLUST_SITE:-$jobs/site.sh}"

layouts=$(hpcclust sweep "$study" "${options[@]}" --list)
mkdir -p -- "$folder"
folder=$(realpath -- "$folder")
name=$(basename -- "$study" .toml)
logs=${folder//%/%%}/$name # SLURM reads % as a pattern.

waits_for=
for layout in $layouts; do
  request=(--ntasks="${layout%x*}" --cpus-per-task="${layout#*x}" --job-name="$name-$layout"
    --output="$logs-$layout-%j.log" "$jobs/sweep.sbatch"
    "$study" "${options[@]}" --only "$layout" -o "$folder/timings-$name-$layout.h5")
  # SLURM may accept a job that is too large ever to start, and the report would wait for it.
  if verdict=$(sbatch --test-only "${request[@]}" 2>&1); then
    job=$(sbatch --parsable "${request[@]}")
    waits_for+=:${job%;*}
    echo "Submitted $layout (ranks x threads) as job ${job%;*}"
  else
    echo "Left out $layout: $verdict" >&2
  fi
done
[[ $waits_for ]] || exit 1

# afterany: a failed or timed-out job must not hold back the report on the others.
job=$(sbatch --parsable --dependency="afterany$waits_for" --output="$logs-report-%j.log" \
  "$jobs/report.sbatch" "$folder")
echo "Submitted the report as job ${job%;*}; it will write $folder/report/report.html"
