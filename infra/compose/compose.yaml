# The cluster's services on one workstation, with MinIO for S3. Run ./create-env first.
name: neurocae

x-s3: &s3
  AWS_ENDPOINT_URL: http://minio:9000
  AWS_DEFAULT_REGION: us-east-1
  AWS_ACCESS_KEY_ID: ${MINIO_ROOT_USER:?run infra/compose/create-env}
  AWS_SECRET_ACCESS_KEY: ${MINIO_ROOT_PASSWORD:?run infra/compose/create-env}

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  postgres:
    image: docker.io/library/postgres:18-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${PGPASSWORD:?run infra/compose/create-env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      retries: 20

  minio:
    image: ${MINIO_IMAGE:-quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z}
    restart: unless-stopped
    command: [server, /data]
    environment:
      MINIO_ROOT_USER: ${MINIO_ROOT_USER:?run infra/compose/create-env}
      MINIO_ROOT_PASSWORD: ${MINIO_ROOT_PASSWORD:?run infra/compose/create-env}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["minio:/data"]

  bucket:
    <<: *confined
    build: &mlflow-image {context: ../.., dockerfile: docker/Dockerfile, target: mlflow}
    depends_on: [minio]
    environment:
      <<: *s3
      AWS_MAX_ATTEMPTS: "10"  # Outlasts MinIO's start.
    entrypoint:
      - python3
      - -c
      - |
        import boto3, contextlib
        s3 = boto3.client("s3")
        with contextlib.suppress(s3.exceptions.BucketAlreadyOwnedByYou):
            s3.create_bucket(Bucket="neurocae")

  mlflow:
    <<: *confined
    build: *mlflow-image
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}
    environment:
      <<: *s3
      PGHOST: postgres
      PGUSER: mlflow
      PGPASSWORD: ${PGPASSWORD:?run infra/compose/create-env}
      MLFLOW_HOST: 0.0.0.0
      MLFLOW_SERVER_ALLOWED_HOSTS: mlflow:5000,localhost:*,127.0.0.1:*
      MLFLOW_ARTIFACTS_DESTINATION: s3://neurocae/mlflow
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_FLASK_SERVER_SECRET_KEY:?run infra/compose/create-env}
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_AUTH_ADMIN_PASSWORD:?run infra/compose/create-env}
      MLFLOW_PIPELINE_PASSWORD: ${MLFLOW_PIPELINE_PASSWORD:?run infra/compose/create-env}
      MLFLOW_SERVING_PASSWORD: ${MLFLOW_SERVING_PASSWORD:?run infra/compose/create-env}
    ports: ["127.0.0.1:5000:5000"]
    healthcheck:
      test: [CMD, python3, -c, "import requests; requests.get('http://localhost:5000/health').raise_for_status()"]
      interval: 10s
      start_period: 2m

  serving:
    <<: *confined
    build: {context: ../.., dockerfile: docker/Dockerfile, target: cpu}
    restart: unless-stopped
    depends_on:
      mlflow: {condition: service_healthy}
    command: [neurocae, serve, "${MODEL:-models:/neurocae-ad_vs_nc@champion}", --host, 0.0.0.0, --port, "8080"]
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      MLFLOW_TRACKING_USERNAME: serving
      MLFLOW_TRACKING_PASSWORD: ${MLFLOW_SERVING_PASSWORD:?run infra/compose/create-env}
    ports: ["127.0.0.1:8080:8080"]

volumes:
  postgres:
  minio:
