# Sixteen shards that read one data set from S3. Set the address and the label here, and the store's keys with
#   kubectl create secret generic jam-storage --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - path: shards.yaml
  - path: coordinator.yaml
configMapGenerator:
  # For a store other than Amazon's, add AWS_ENDPOINT_URL.
  - name: jam-agent
    behavior: merge
    literals: ["JAM_DATA=s3://BUCKET/payments/", AWS_REGION=us-east-1]
  - name: jam-training
    behavior: merge
    literals: [JAM_NAME=fraud, JAM_LABEL=fraud]
images:
  - { name: jamboree, newName: jamboree, newTag: 0.1.0 }
