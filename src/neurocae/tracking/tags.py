"""Names of MLflow tags. Stored runs and versions have these names.

Apart from `runs`, so that they can be used without importing MLflow.
"""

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
