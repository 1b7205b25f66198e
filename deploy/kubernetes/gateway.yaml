apiVersion: apps/v1
kind: Deployment
metadata:
  name: mcp-gateway
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app: mcp-gateway }
  template:
    metadata:
      labels: { app: mcp-gateway }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9627" }
    spec:
      terminationGracePeriodSeconds: 40 # the wait before SIGTERM, http.drain, and the children's end
      automountServiceAccountToken: false # children could read it
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: gateway
          image: mcp-gateway
          envFrom: [{ secretRef: { name: mcp-gateway } }]
          ports:
            - { name: mcp, containerPort: 8627 }
            - { name: metrics, containerPort: 9627 }
          # The port of MCP closes at SIGTERM, so the probes use the other.
          readinessProbe: { httpGet: { path: /readyz, port: metrics }, periodSeconds: 2 }
          livenessProbe: { httpGet: { path: /healthz, port: metrics }, timeoutSeconds: 5 }
          lifecycle:
            # The Service goes on sending connections for a moment after the pod is told to stop.
            preStop: { exec: { command: [sleep, "5"] } }
          resources:
            requests: { cpu: 250m, memory: 128Mi }
            limits: { memory: 2Gi } # limits.memory, and as much again for the children
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/mcp-gateway }
            - { name: home, mountPath: /home/gateway }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: mcp-gateway } }
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: mcp-gateway
spec:
  selector: { app: mcp-gateway }
  sessionAffinity: ClientIP # for children and parked calls. An ingress bypasses it, and needs its own
  ports:
    - { name: mcp, port: 8627, targetPort: mcp }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mcp-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: mcp-gateway }
