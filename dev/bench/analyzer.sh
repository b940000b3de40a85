#!/usr/bin/env bash
# Installs network-config-analyzer into the toolchain's cache, once, and prints the Python that has it.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=dev/toolchain/tools.sh
source "$root/dev/toolchain/tools.sh"

version=2.1.0
home=$cache/network-config-analyzer-$version

install_analyzer() {
  # Its pinned dependencies have no wheels for the newest Pythons.
  conda_create "$home" python=3.11 pip
  "$home/bin/python" -m pip install --quiet --root-user-action ignore "network-config-analyzer==$version"
}

once "$home" "installing network-config-analyzer $version, once (about a minute)" install_analyzer
echo "$home/bin/python"
