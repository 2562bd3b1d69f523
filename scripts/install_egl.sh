#!/bin/bash
# MuJoCo renders without a display through EGL, which is the system's and has no wheel.
set -euo pipefail

[[ $(uname) == Linux ]] || exit 0
compgen -G '/usr/share/glvnd/egl_vendor.d/*.json' >/dev/null && exit 0

packages=(libegl1 libegl-mesa0 libgl1-mesa-dri libgl1 libopengl0)
if [[ $EUID != 0 ]] || ! command -v apt-get >/dev/null; then
    echo "MuJoCo's tests need EGL. On Debian or Ubuntu: sudo apt-get install ${packages[*]}" >&2
    exit 1
fi
apt-get update -qq
apt-get install -qq --no-install-recommends "${packages[@]}"
