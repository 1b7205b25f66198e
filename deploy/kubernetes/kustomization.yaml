# Three replicas and their Redis. See docs/replicas.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [gateway.yaml, redis.yaml]
images:
  - name: mcp-gateway # add the newName and newTag under which you have pushed deploy/Dockerfile's image
configMapGenerator:
  - name: mcp-gateway
    files: [gateway.toml]
