#!/bin/bash
# Part of a study; submit-study.sh submits one for each layout. The arguments go to `hpcclust sweep`.
#SBATCH --job-name=hpcclust-sweep
#SBATCH --time=2:00:00
#SBATCH --exclusive
#SBATCH --hint=nomultithread
set -e
# shellcheck source=jobs/site.sh
source "${HPCCLUST_SITE:-jobs/site.sh}"
exec hpcclust sweep "$@"
