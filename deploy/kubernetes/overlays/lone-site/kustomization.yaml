# One site of a federation whose coordinator is elsewhere. It reads the claim `jam-data`, which you provide, and joins
# with the token that the coordinator's admin sent you:
#   kubectl create secret generic jam-agent-invite --from-file=token=FILE
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base/agent
patches:
  - path: site.yaml
configMapGenerator:
  # The site's terms go here too, such as JAM_LABEL, JAM_SHARE and JAM_MIN_PEERS.
  - name: jam-agent
    behavior: merge
    literals: [JAM_DATA=/data]
images:
  - { name: jamboree, newName: jamboree, newTag: 0.1.0 }
