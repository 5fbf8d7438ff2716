#!/bin/sh
# Gather the sounds, render the scenes, and train the speech cue. A run that was cut off goes on
# from the scenes that it has.
#
#     tuning/rebuild_cue.sh SPEECH_DIR WORK_DIR
set -eu
speech=$1 work=$2 here=$(dirname "$0")
export OMP_NUM_THREADS=1

if [ ! -d "$work/sounds" ]; then
    python "$here/gather_sounds.py" "$work/gathering"
    mv "$work/gathering" "$work/sounds"
fi
scenes() {
    python "$here/make_scenes.py" "$speech" "$work/scenes" --sounds "$work/sounds" --direct \
        --kind "$1" --first "$2" --count "$3"
}
scenes lived-in 0 4200
scenes dry 10000 160
scenes near 11000 80
scenes overlapped 12000 160
scenes crossing 13000 300
scenes plain 20000 800
python "$here/train_cue.py" "$work/scenes"
