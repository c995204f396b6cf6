#!/usr/bin/env bash
# Pipes stages on the host into stages in the container, and back. Files come out owned by you.
# First build the image in a clone: podman build -t pinna .   (or docker build -t pinna -f Containerfile .)
# usage: [ENGINE=podman|docker] [IMAGE=pinna] [GPU=1] container.sh [FOLDER]
set -euo pipefail
mkdir -p "${1:-container}"
cd "${1:-container}"

engine=${ENGINE:-$(command -v podman || echo docker)}
# No -t: a terminal would alter the bytes of the stream.
options=(--rm --interactive --volume "$PWD:/data:z" --user "$(id -u):$(id -g)")
if [[ $engine == *podman ]]; then
    options+=(--userns keep-id)
    [[ -z ${GPU:-} ]] || options+=(--device nvidia.com/gpu=all)
else
    [[ -z ${GPU:-} ]] || options+=(--gpus all)
fi
boxed() { "$engine" run "${options[@]}" "${IMAGE:-pinna}" "$@"; }

pinna sample -n 2 | boxed render --engine cycles --views 9 | boxed predict -o predictions.h5
pinna distance predictions.h5 | pinna stats
