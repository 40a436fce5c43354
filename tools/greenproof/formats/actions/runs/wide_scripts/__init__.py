"""Scripts that are given too many combinations of values to try them all, as a gate over many jobs is.

`refiner` tries a script only on the runs that a search proposes, and proves what it learns for whole sets of
runs. `symmetry` groups the results that a script cannot tell apart, from what `shell_uses` and `jq_uses`
read in its text. `mixes` lists the few arrangements of a group that stand for all.
"""
