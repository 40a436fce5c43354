"""How `greenproof run` tells the plugin, in any process below it, about the run."""

ROOT_VARIABLE = "GREENPROOF_ROOT"  # the project's root
FOLDER_VARIABLE = "GREENPROOF_RUN"  # the folder that collects this run's evidence
MODE_VARIABLE = "GREENPROOF_MODE"  # guarded, unguarded or live
