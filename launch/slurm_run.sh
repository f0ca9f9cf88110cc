#!/usr/bin/env bash
# One run on a Slurm cluster, with one process for each GPU. From the repository's root:
#
#   sbatch launch/slurm_run.sh --config=configs/tv.py:paper
#   sbatch --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 launch/slurm_run.sh --config=...
#
# Keep --ntasks-per-node equal to --gpus-per-node, and do not add --gpus-per-task: JAX picks each
# process's GPU by its local rank, so it must see them all. The workdir must be on a shared disk.
#SBATCH --job-name=icl_dro
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=USR1@120
#SBATCH --open-mode=append
set -euo pipefail

# Slurm runs a copy of this file, so the repository is found from where the job was submitted.
cd "${SLURM_SUBMIT_DIR:-.}"
# shellcheck source=launch/environment.sh
source launch/environment.sh
# The jobs of an array start together, and only one may install.
{ flock 9 && prepare ""; } 9>>.venv.lock

# On preemption Slurm sends SIGTERM to this shell too, and requeues the job itself. The shell must
# outlive the processes while they save.
trap : TERM
status=0
srun python -m icl_dro.main "$@" || status=$?

# SIGUSR1 came two minutes before the time limit, and the run saved and stopped.
if ((status == 128 + $(kill -l USR1))); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
