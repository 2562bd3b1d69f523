#!/bin/sh
# Runs a command that starts Ray in a network namespace with nothing but loopback (Linux).
#
#     examples/ray_offline.sh python examples/ray_rollouts.py
set -eu

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
# Without this file Ray asks the clouds' metadata services where it runs, even with statistics off.
echo '{}' > "$home/ray_bootstrap_config.yaml"

# Despite its name, the last variable makes Ray use 127.0.0.1 on Linux too, and seek no route out.
HOME=$home RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 \
    unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
