#!/bin/bash
# Draws all the timings in a folder, into its subfolder `report`.
#   sbatch jobs/report.sbatch FOLDER
#SBATCH --job-name=hpcclust-report
#SBATCH --ntasks=1
#SBATCH --time=15:00
set -e
# shellcheck source=jobs/site.sh
source "${HPCCLUST_SITE:-jobs/site.sh}"
cd -- "${1:?usage: sbatch report.sbatch FOLDER}"
exec hpcclust report ./timings-*.h5 -o report --overwrite
