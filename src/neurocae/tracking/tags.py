"""MLflow tags that more than one file knows. Stored runs and versions have these names."""

# Where the data can be found again.
REPOSITORY_TAG = "neurocae.data_repository"
REVISION_TAG = "neurocae.data_revision"
POINTERS_TAG = "neurocae.data_pointers"
COHORT_TAG = "neurocae.data_cohort"
CHECKOUT_TAG = "neurocae.data_checkout"
RUN_FOLDER_TAG = "neurocae.run_folder"
ORIGIN_TAGS = (REVISION_TAG, POINTERS_TAG, REPOSITORY_TAG, COHORT_TAG, CHECKOUT_TAG, RUN_FOLDER_TAG)
"""A model version has those that its run has."""

DATA_FINGERPRINT_TAG = "neurocae.data_fingerprint"
CODE_VERSION_TAG = "neurocae.code_version"

# MLflow's own, which its pages show.
NAME_TAG = "mlflow.runName"
DESCRIPTION_TAG = "mlflow.note.content"
SOURCE_TAG = "mlflow.source.name"
PARENT_TAG = "mlflow.parentRunId"

# On a study's run.
STUDY_TAG = "neurocae.study"
NUMBER_TAG = "neurocae.number"

# On a model version.
FOLDER_TAG = "neurocae.folder"
RECIPE_TAG = "neurocae.recipe"
WEIGHTS_TAG = "neurocae.weights"
