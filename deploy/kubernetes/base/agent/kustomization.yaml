apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - agent.yaml
configMapGenerator:
  # Any JAM_* variable that `jam agent --help` lists, and the AWS_* ones that are no secret.
  - name: jam-agent
