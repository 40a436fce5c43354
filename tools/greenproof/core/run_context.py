"""How `greenproof run` tells the plugin, in any process below it, about the run."""

ROOT_VARIABLE = "GREENPROOF_ROOT"  # the project's root
FOLDER_VARIABLE = "GREENPROOF_RUN"  # the folder that collects this run's evidence
MODE_VARIABLE = "GREENPROOF_MODE"  # guarded, unguarded or live
# pytest sets these, so a process that starts with one is the business of a test, and not of the run.
BELOW_PYTEST = ("PYTEST_CURRENT_TEST", "PYTEST_VERSION")
