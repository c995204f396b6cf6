#!/usr/bin/env bash
# The study's whole protocol: its table, t-tests and three figures, with the shipped network beside its two.
# The defaults are the study's scale, which needs a GPU. Run the same line again to continue after an interruption.
# usage: [EARS=10000] [SIZE=256] [EPOCHS=800] paper.sh [FOLDER]
set -euo pipefail
mkdir -p "${1:-paper}"
cd "${1:-paper}"

scale="EARS=${EARS:=10000} SIZE=${SIZE:=256} EPOCHS=${EPOCHS:=800}"
[[ -s scale.txt ]] || echo "$scale" >scale.txt
if [[ $(<scale.txt) != "$scale" ]]; then
    echo "paper.sh: $PWD was started with $(<scale.txt); repeat those, or name another folder" >&2
    exit 1
fi

# pinna writes a file whole or not at all, so a step whose output exists is done.
[[ -e dataset.h5 ]] || pinna sample -n "$EARS" | pinna render --size "$SIZE" | pinna pack -o dataset.h5

for arch in cnn-reg swin-xt; do
    if [[ ! -e $arch.h5 ]]; then
        resume=$([[ ! -e $arch.checkpoint.h5 ]] || echo --resume)
        pinna train dataset.h5 --arch $arch --epochs "$EPOCHS" -o $arch.h5 $resume </dev/null
    fi
    [[ -e $arch.predictions.h5 ]] || pinna predict dataset.h5 --network $arch.h5 --no-refine -o $arch.predictions.h5
done
[[ -e shipped.predictions.h5 ]] || pinna predict dataset.h5 --network shipped -o shipped.predictions.h5

for name in cnn-reg swin-xt shipped; do
    [[ -e $name.csv ]] || pinna distance $name.predictions.h5 -o $name.csv
done

pinna stats cnn-reg.h5 swin-xt.h5 --plot losses.png --force >/dev/null
pinna stats cnn-reg.csv swin-xt.csv shipped.csv --plot errors.png --force >/dev/null
pinna show cnn-reg.predictions.h5 --versus swin-xt.predictions.h5 -o worst.png --force >/dev/null
pinna stats cnn-reg.csv swin-xt.csv shipped.csv cnn-reg.h5 swin-xt.h5 -o table.csv --force
pinna stats cnn-reg.csv swin-xt.csv shipped.csv cnn-reg.h5 swin-xt.h5
echo "In $PWD: table.csv, losses.png, errors.png and worst.png" >&2
