"""`talktrack check`: the faults that `health` finds in a clip, their causes, and their repair."""
