# One Redis that keeps its data, since logins are among it. A managed one will do as well.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mcp-gateway-redis
spec:
  serviceName: mcp-gateway-redis
  selector:
    matchLabels: { app: mcp-gateway-redis }
  template:
    metadata:
      labels: { app: mcp-gateway-redis }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: redis
          image: redis:7.2
          args: [--appendonly, "yes", --requirepass, $(REDIS_PASSWORD)]
          env:
            - name: REDIS_PASSWORD
              valueFrom: { secretKeyRef: { name: mcp-gateway, key: REDIS_PASSWORD } }
          ports: [{ name: redis, containerPort: 6379 }]
          readinessProbe: { tcpSocket: { port: redis } }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: data, mountPath: /data }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 1Gi } }
---
apiVersion: v1
kind: Service
metadata:
  name: mcp-gateway-redis
spec:
  selector: { app: mcp-gateway-redis }
  ports: [{ name: redis, port: 6379 }]
