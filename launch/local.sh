#!/usr/bin/env bash
# Run the main job on this machine: launch/local.sh --config=configs/tv.py
set -euo pipefail
# shellcheck source=launch/environment.sh
source "$(dirname "$0")/environment.sh"
prepare ""
exec python -m icl_dro.main "$@"
