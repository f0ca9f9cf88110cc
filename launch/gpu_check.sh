#!/usr/bin/env bash
# Check and time the project on this machine's GPUs, in three parts.
#
#   [PARTS="tests speed training"] launch/gpu_check.sh [FOLDER [FLAG...]]
#
#   tests     the numerical tests; FOLDER (results/benchmarks) gets gpu_tests.txt
#   speed     the benchmarks of a step and of many runs; FOLDER gets gpu.json
#   training  as much of the GPT-2 as fits, with the flags; FOLDER gets its export in gpu_gpt2/,
#             and the next check carries on from there if it is unfinished
#
# Each part stops after BUDGET seconds (570) and writes as it goes. One that fails does not stop the
# next. INSTALL=0 installs nothing. WHEELS names a folder of wheels for what is then missing.
set -uo pipefail
# shellcheck source=launch/environment.sh
source "$(dirname "$0")/environment.sh"
folder=$(realpath -m --relative-base="$root" "${1:-$root/results/benchmarks}")
flags=("${@:2}") budget=${BUDGET:-570} platform=${PLATFORM:-gpu}
wheels=${WHEELS:+$(realpath "$WHEELS")}
cd "$root" && mkdir -p "$folder" && prepare test || exit

if [[ -n $wheels ]]; then
  site=$(mktemp -d)
  trap 'rm -rf "$site"' EXIT
  python -m pip install --quiet --no-index --no-deps --target "$site" "$wheels"/*.whl || exit
  export PYTHONPATH=$site${PYTHONPATH:+:$PYTHONPATH}
fi
# Tests start processes of their own, and each would otherwise claim most of the GPU's memory.
export XLA_PYTHON_CLIENT_PREALLOCATE=false PYTHONUNBUFFERED=1
found=$(python -c 'import jax; print(jax.default_backend())')
if [[ $found != "$platform" ]]; then
  echo "JAX runs on the ${found:-unknown device} here, and finds no $platform" >&2
  exit 2
fi

limited() { timeout --kill-after=10 "$budget" python -m "$@"; }

tests() {
  limited pytest --verbose -p no:cacheprovider --numprocesses=2 tests/core/test_transport.py \
    tests/perturbations/test_perturbations.py tests/training/test_{step,many_runs}.py \
    -k 'not paper and not outliers' 2>&1 | tee "$folder/gpu_tests.txt"
}

speed() {
  limited benchmarks --only=step,many_runs,scaling --without_peer --out="$folder/gpu.json"
}

training() {
  local export=$folder/gpu_gpt2 carry_on=()
  if [[ -f $export/model.json ]]; then
    carry_on=("--carry_on=$export")
  fi
  # Starting and the evaluation need about a quarter of the time.
  limited icl_dro.main --config=configs/tv.py:gpt2 --config.eval.baselines=zero \
    --config.eval.lengths=1 --config.train.checkpoint_every=4000 \
    --time_limit=$((budget * 3 / 4)) --half_precision --export="$export" \
    "${carry_on[@]}" "${flags[@]}"
}

status=0
for part in ${PARTS:-tests speed training}; do
  case $part in
    tests | speed | training) "$part" ;;
    *) echo "There is no part $part; choose from tests, speed and training" >&2 && false ;;
  esac || { echo "The part $part failed, or ran out of time (status $?)" >&2 && status=1; }
done
exit "$status"
