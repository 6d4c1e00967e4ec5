# Makes the Secrets that the other pods wait for. Only this job may call the API server, and only about those.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: jam-secrets
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: jam-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [jam-agent-invite, jam-training-invite, jam-scoring-invite, jam-scoring-tls, jam-scoring-keys]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: jam-secrets
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: jam-secrets }
subjects:
  - { kind: ServiceAccount, name: jam-secrets }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: jam-secrets
spec:
  backoffLimit: 20
  # Once it is gone, each `kubectl apply` runs it again.
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels: { app.kubernetes.io/name: jam-secrets }
    spec:
      restartPolicy: OnFailure
      serviceAccountName: jam-secrets
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      # It reads admin.pem from the coordinator's volume, which only one node can mount.
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app.kubernetes.io/name: jam-coordinator }
      containers:
        - name: secrets
          image: jamboree
          args: [kubernetes-secrets, --credentials=/state/admin.pem]
          volumeMounts:
            - { name: state, mountPath: /state, readOnly: true }
          resources:
            requests: { cpu: 50m, memory: 32Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - name: state
          persistentVolumeClaim: { claimName: jam-coordinator }
