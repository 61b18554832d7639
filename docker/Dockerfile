# Targets: cpu (the default), cuda and mlflow. Build from the repository's root.

# Any Debian or Ubuntu image whose python3 is 3.15.
ARG BASE=docker.io/library/python:3.15-slim

FROM ${BASE} AS system
RUN python3 -c 'import sys; sys.exit(sys.version_info < (3, 15) and "BASE needs Python 3.15.")' \
    && apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 neurocae \
    && useradd --uid 10001 --gid 10001 --home-dir /tmp --no-create-home neurocae \
    && python3 -m venv --without-pip /opt/venv
# Only /tmp needs to be writable.
ENV PATH=/opt/venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    VIRTUAL_ENV=/opt/venv \
    HOME=/tmp \
    DVC_SITE_CACHE_DIR=/tmp/.cache/dvc \
    PYTHONUNBUFFERED=1 \
    DO_NOT_TRACK=1 \
    DVC_NO_ANALYTICS=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI=""
WORKDIR /tmp

# The installer and the lock. Later stages mount them, so neither ends up in an image.
FROM system AS installer
COPY pyproject.toml requirements.lock docker/install /installer/
RUN --mount=type=secret,id=ca \
    python3 -m venv /tmp/bootstrap \
    && if [ -s /run/secrets/ca ]; then export PIP_CERT=/run/secrets/ca; fi \
    && /tmp/bootstrap/bin/pip install --no-cache-dir --constraint /installer/requirements.lock uv \
    && mv /tmp/bootstrap/bin/uv /installer/

# Our own code, apart from its dependencies: a change to it rebuilds one small layer.
FROM installer AS project
COPY . /source
RUN --mount=type=secret,id=ca \
    /installer/install --no-deps /source \
    && packages=$(echo /opt/venv/lib/python3*/site-packages) \
    && cp -r /source/components /source/pipelines "$packages" \
    && python3 -m compileall -q -f --invalidation-mode checked-hash "$packages" \
    && chmod -R a+rX /opt/venv

# Holds no wheel, unless `--build-context wheels=FOLDER` puts a CPU build of torch in its place.
FROM system AS wheels

FROM system AS mlflow
RUN --mount=type=bind,from=installer,source=/installer,target=/installer \
    --mount=type=secret,id=ca \
    /installer/install 'mlflow[auth]' boto3 psycopg2-binary
COPY --chmod=644 docker/mlflow_server.py /opt/mlflow_server.py
USER 10001:10001
EXPOSE 5000
ENTRYPOINT ["python3", "/opt/mlflow_server.py"]

# PyPI's torch brings the CUDA libraries with it; the node supplies the driver.
FROM system AS cuda
RUN --mount=type=bind,from=installer,source=/installer,target=/installer \
    --mount=type=secret,id=ca \
    /installer/install --requirements /installer/pyproject.toml --extra kubeflow
COPY --from=project /opt/venv /opt/venv
# GKE mounts the driver in /usr/local/nvidia.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 10001:10001
CMD ["neurocae", "--help"]

FROM system AS cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN --mount=type=bind,from=installer,source=/installer,target=/installer \
    --mount=type=bind,from=wheels,target=/wheels \
    --mount=type=secret,id=ca \
    if ls /wheels/torch-*.whl >/dev/null 2>&1; \
    then /installer/install --no-deps --no-index --find-links /wheels torch; \
    else /installer/install --no-deps --default-index "$TORCH_INDEX" torch; fi \
    && /installer/install --requirements /installer/pyproject.toml --extra kubeflow
COPY --from=project /opt/venv /opt/venv
USER 10001:10001
CMD ["neurocae", "--help"]
