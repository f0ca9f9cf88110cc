#!/usr/bin/env bash
# Lint, check types and run the tests. Arguments go to pytest.
set -euo pipefail
# shellcheck source=launch/environment.sh
source "$(dirname "$0")/environment.sh"
prepare test
cd "$root"
ruff check .
ruff format --check --quiet .
lint-imports --no-logo
mypy
pytest --numprocesses=2 --dist=worksteal "$@"
