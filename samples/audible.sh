#!/usr/bin/env bash
# Can the networks' errors be heard? Takes the folder that paper.sh filled, and compares each answer for a few test
# ears with the true ear: in shape, in the HRTF, in predicted localisation and in the sound metrics.
# Each ear takes seven HRTFs. They are kept, so the same line continues after an interruption.
# usage: [EARS=3] [HIGHEST=18000] audible.sh [FOLDER [OPTION]...]     (options go to `pinna sensitivity`)
set -euo pipefail
cd "${1:-paper}"

pinna sensitivity cnn-reg.predictions.h5 swin-xt.predictions.h5 shipped.predictions.h5 \
    -n "${EARS:-3}" --highest "${HIGHEST:-18000}" --full-band --keep hrtfs --plot audible.png -o audible.csv --force "${@:2}"
cat audible.csv
echo "In $PWD: audible.csv and audible.png" >&2
