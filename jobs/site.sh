# shellcheck shell=bash
# Everything that differs between clusters. Edit this file, or a copy beside it, and `source` it
# before you submit; each job sources it again. Write each value in place of its whole ${...}.

account=${SBATCH_ACCOUNT:-}
partition=${SBATCH_PARTITION:-}
modules=() # Such as (gcc openmpi python).
# The value of `srun --mpi`: pmix for Open MPI, pmi2 for MPICH and Intel MPI, cray_shasta on a Cray.
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmi2}
# How often a job that writes checkpoints may put itself back in the queue.
export HPCCLUST_MOST_REQUEUES=${HPCCLUST_MOST_REQUEUES:-5}

HPCCLUST_SITE=$(realpath -- "${BASH_SOURCE[0]:-$0}")
export HPCCLUST_SITE
# The Python environment that hpcclust is installed in.
export HPCCLUST_VENV=${HPCCLUST_VENV:-${HPCCLUST_SITE%/*/*}/.venv}

if [[ $account ]]; then export SBATCH_ACCOUNT=$account; fi
if [[ $partition ]]; then export SBATCH_PARTITION=$partition; fi
if ((${#modules[@]})); then module load "${modules[@]}"; fi
export PATH=$HPCCLUST_VENV/bin:$PATH
