#!/usr/bin/env bash
# Runs one dtc command in one fixed allocation:
#
#   sbatch --ntasks=9 --mem-per-cpu=4G dtc.sbatch fit ratings.parquet -o model.zarr
#
# The first task's share goes to the scheduler and to dtc itself. Every other task is a worker.
# DTC_INTERFACE names the network to use. DTC_REQUEUES bounds the retries after a lost cluster.
#
#SBATCH --job-name=dtc
#SBATCH --ntasks=3
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=2G
#SBATCH --time=01:00:00
#SBATCH --output=dtc-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue
set -euo pipefail

if (($# == 0 || ${SLURM_NTASKS:-0} < 2)); then
  echo "usage: sbatch --ntasks=WORKERS+1 dtc.sbatch COMMAND ARGUMENTS..." >&2
  exit 2
fi

# All nodes see this folder, and no other user does.
private=$(mktemp -d "$PWD/.dtc-run-XXXXXXXX")
trap 'rm -rf "$private"; kill $(jobs -p) 2>/dev/null || true' EXIT
trap 'exit 143' TERM

# Whoever can connect to Dask can run code as you, so every connection needs this certificate.
if [[ -z ${DASK_DISTRIBUTED__COMM__TLS__CA_FILE:-} ]]; then
  (umask 077 && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 \
    -subj /CN=dtc -keyout "$private/tls.key" -out "$private/tls.crt")
  export DASK_DISTRIBUTED__COMM__TLS__CA_FILE=$private/tls.crt
  for role in CLIENT SCHEDULER WORKER; do
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__CERT=$private/tls.crt"
    export "DASK_DISTRIBUTED__COMM__TLS__${role}__KEY=$private/tls.key"
  done
fi
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
export DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES='["distributed.http.health"]'
unset DASK_SCHEDULER_ADDRESS

network=(--scheduler-file "$private/scheduler.json" --protocol tls)
network+=(--no-dashboard --dashboard-address 127.0.0.1:0)
[[ -z ${DTC_INTERFACE:-} ]] || network+=(--interface "$DTC_INTERFACE")

worker() {
  ((SLURM_PROCID > 0)) || return 0
  local threads=$SLURM_CPUS_PER_TASK
  local per_cpu=${SLURM_MEM_PER_CPU:-$((${SLURM_MEM_PER_NODE:-0} / SLURM_CPUS_ON_NODE))}
  exec dask worker --nthreads "$threads" --memory-limit "$((per_cpu * threads))MiB" "$@"
}

dask scheduler --port 0 "${network[@]}" &
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --export=ALL --kill-on-bad-exit=0 --wait=0 --label \
  bash -c "$(declare -f worker); worker \"\$@\"" worker "${network[@]}" &

# In the background, because bash holds a signal back until a foreground command ends.
dtc "$1" --scheduler-file "$private/scheduler.json" --workers "$((SLURM_NTASKS - 1))" --wait 5m \
  "${@:2}" &
code=0
wait $! || code=$?

if ((code == 75 && ${SLURM_RESTART_COUNT:-0} < ${DTC_REQUEUES:-3})); then
  scontrol requeue "$SLURM_JOB_ID" || true
fi
exit "$code"
