# A coordinator, two shards of made-up payments, a job that trains on them, and replicas that serve its model.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - coordinator.yaml
  - secrets.yaml
  - agent
  - training.yaml
  - scoring.yaml
patches:
  - path: shards.yaml
configMapGenerator:
  - name: jam-agent
    behavior: merge
    literals: [JAM_DATA=/data/north.csv]
  # Any JAM_* variable that `jam train --help` lists.
  - name: jam-training
    literals: [JAM_NAME=fraud, JAM_LABEL=fraud]
images:
  - { name: jamboree, newName: jamboree, newTag: 0.1.0 }
