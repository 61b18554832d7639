apiVersion: v1
kind: ServiceAccount
metadata:
  name: neurocae-serving
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: neurocae-serving
spec:
  selector:
    app.kubernetes.io/name: neurocae-serving
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: neurocae-serving
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: neurocae-serving
  template:
    metadata:
      labels:
        app.kubernetes.io/name: neurocae-serving
    spec:
      serviceAccountName: neurocae-serving
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      enableServiceLinks: false
      containers:
        - name: serving
          image: neurocae-cpu
          # It follows the alias by itself, so promotions and rollbacks need no rollout.
          command: [neurocae, serve]
          args: ["models:/neurocae-ad_vs_nc@champion", --host, 0.0.0.0, --port, "8080"]
          env:
            - {name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000"}
            - {name: MLFLOW_TRACKING_USERNAME, value: serving}
            - name: MLFLOW_TRACKING_PASSWORD
              valueFrom:
                secretKeyRef: {name: mlflow-server, key: MLFLOW_SERVING_PASSWORD}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            failureThreshold: 36
          readinessProbe:  # Fails until there is a champion.
            httpGet: {path: /ping, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 5Gi}}
