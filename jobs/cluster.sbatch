#!/bin/bash
# One clustering run, with a rank on each core. Options of sbatch override those below.
#   sbatch --ntasks=64 jobs/cluster.sbatch dbscan points.h5 --eps 0.3 --min-samples 10 -o result.h5
#SBATCH --job-name=hpcclust
#SBATCH --ntasks=4
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -e
# shellcheck source=jobs/site.sh
source "${HPCCLUST_SITE:-jobs/site.sh}"
# shellcheck source=jobs/run.sh
source "${HPCCLUST_SITE%/*}/run.sh"
