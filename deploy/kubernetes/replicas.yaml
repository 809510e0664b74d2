apiVersion: apps/v1
kind: Deployment
metadata:
  name: search-aggregator
spec:
  selector:
    matchLabels: { app: search-aggregator }
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  template:
    metadata:
      labels: { app: search-aggregator }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "50080" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause below, the drain and the telemetry flush.
      terminationGracePeriodSeconds: 25
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: search-aggregator }
      containers:
        - name: search-aggregator
          image: search-aggregator
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: http, containerPort: 50080 }
          # Engines' keys, and SEARCH_AGGREGATOR_FETCH=true. Without this Secret no engine is called.
          envFrom:
            - secretRef: { name: search-aggregator-engines, optional: true }
          env:
            - name: VALKEY_PASSWORD
              valueFrom:
                secretKeyRef: { name: search-aggregator, key: valkey-password }
            - { name: SEARCH_AGGREGATOR_VALKEY_URL, value: "redis://:$(VALKEY_PASSWORD)@search-aggregator-valkey:6379" }
            - { name: SEARCH_AGGREGATOR_TOKEN_FILE, value: /secrets/tokens }
            # Every call needs a token, which a web page that rebinds a name does not have.
            - { name: SEARCH_AGGREGATOR_MCP_ALLOWED_HOSTS, value: "*" }
          volumeMounts:
            - { name: tokens, mountPath: /secrets, readOnly: true }
          readinessProbe:
            grpc: { port: 50051 }
            periodSeconds: 5
          livenessProbe:
            grpc: { port: 50051 }
            periodSeconds: 10
            timeoutSeconds: 3
          lifecycle:
            # Lets clients learn that the pod is going before it stops accepting.
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            # Room for a full cache.max_bytes and a full limits.held_bytes.
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - name: tokens
          secret:
            secretName: search-aggregator
            items: [{ key: tokens, path: tokens }]
---
# Headless, so that a gRPC client can balance its calls: dns:///search-aggregator:50051
apiVersion: v1
kind: Service
metadata:
  name: search-aggregator
spec:
  clusterIP: None
  selector: { app: search-aggregator }
  ports:
    - { name: grpc, port: 50051, appProtocol: kubernetes.io/h2c }
    - { name: http, port: 50080, appProtocol: http }
---
# One address for HTTP clients and an Ingress: /v1/*, /search, /openapi.json, /mcp and the page.
apiVersion: v1
kind: Service
metadata:
  name: search-aggregator-http
spec:
  selector: { app: search-aggregator }
  ports:
    - { name: http, port: 80, targetPort: http, appProtocol: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: search-aggregator
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: search-aggregator }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: search-aggregator
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: search-aggregator }
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
