#!/usr/bin/env bash
# Make committed results again from nothing, with none of the shipped weights.
#
#   launch/reproduce.sh [NAME...]
#
# A NAME is a study, such as rbf, or one of its results, such as rbf/long. Without any, it makes all.
# It first prints each plan and its time; with PLAN=1 it stops there. Everything is written under
# FOLDER (runs/reproduced), and the same command resumes.
set -euo pipefail
# shellcheck source=launch/environment.sh
source "$(dirname "$0")/environment.sh"

studies=()
for name in "${@:-*}"; do
  before=${#studies[@]}
  # shellcheck disable=SC2231
  for file in "$root"/results/$name.json "$root"/results/$name/*.json; do
    study=$(basename "$(dirname "$file")")
    if [[ -f $file && -f $root/configs/studies/$study.py ]]; then
      studies+=("studies/$study:$(basename "$file" .json)")
    fi
  done
  if ((${#studies[@]} == before)); then
    echo "No study has the result $name; see the folders of results/" >&2
    exit 2
  fi
done

prepare
# A study looks for exports in results/models under the folder that it runs in.
mkdir -p "${FOLDER:=$root/runs/reproduced}" && cd "$FOLDER"
export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
for study in "${studies[@]}"; do
  python -m icl_dro.main --config="$study" --plan
done
[[ ${PLAN:-0} == 0 ]] || exit 0
for study in "${studies[@]}"; do
  result=results/${study#studies/}
  [[ -f ${result/://}.json ]] || python -m icl_dro.main --config="$study"
done
echo "The results are in $PWD/results"
