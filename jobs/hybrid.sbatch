#!/bin/bash
# One clustering run, with threads inside each rank. Options of sbatch override those below.
#   sbatch --nodes=8 --ntasks-per-node=2 --cpus-per-task=16 jobs/hybrid.sbatch hcm points.h5 -k 64 -o result.h5
#SBATCH --job-name=hpcclust
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -e
# shellcheck source=jobs/site.sh
source "${HPCCLUST_SITE:-jobs/site.sh}"
# shellcheck source=jobs/run.sh
source "${HPCCLUST_SITE%/*}/run.sh"
