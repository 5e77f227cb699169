#!/bin/bash
# Generates a dataset, and requeues itself until it is complete. Its arguments go to launch.generate.
# Submit it with your Python environment active. Options given to sbatch beat those below.
#SBATCH --job-name=mpi-gcrl
#SBATCH --ntasks=16
#SBATCH --cpus-per-task=1
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append

# For another launcher, export for example LAUNCHER="srun --mpi=pmi2".
read -ra launcher <<<"${LAUNCHER:-mpirun ${SLURM_NTASKS:+-np $SLURM_NTASKS}}"
exec python -m launch.slurm.requeue "${launcher[@]}" python -m launch.generate "$@"
