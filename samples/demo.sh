#!/usr/bin/env bash
# The study in small: every stage, from random ears to a table and pictures.
# usage: [EARS=6000] [SIZE=48] [EPOCHS=8] demo.sh [FOLDER]
set -euo pipefail
mkdir -p "${1:-demo}"
cd "${1:-demo}"

echo "Drawing and rendering ${EARS:=6000} ears" >&2
pinna sample -n "$EARS" | pinna render --size "${SIZE:-48}" | pinna pack -o dataset.h5
pinna sample -n 1 | pinna render | pinna show -o views.png >/dev/null

pinna train dataset.h5 --arch cnn-reg --epochs "${EPOCHS:-8}" -o network.h5 </dev/null

echo "Predicting and scoring the test ears" >&2
pinna predict dataset.h5 --network network.h5 --no-refine -o predictions.h5
pinna distance predictions.h5 --error-mesh worst.ply -o distances.csv
pinna show predictions.h5 -o ears.png >/dev/null

# One new ear, refined against its depth views, all the way to mesh files.
pinna sample -n 1 --seed 1 -o ear.h5
pinna mesh ear.h5 -o target.ply
pinna render ear.h5 --size "${SIZE:-48}" | pinna predict --network network.h5 | pinna mesh -o pred.ply
pinna distance pred.ply target.ply -o refined-ear.csv

pinna stats distances.csv refined-ear.csv network.h5 --plot results.png
echo "Pictures in $PWD: views.png, ears.png and results.png" >&2
