# Agents dial out and open no port, so they have no Service and no probes.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: jam-agent
spec:
  replicas: 1
  podManagementPolicy: Parallel
  serviceName: jam-agent
  selector:
    matchLabels: { app.kubernetes.io/name: jam-agent }
  template:
    metadata:
      labels: { app.kubernetes.io/name: jam-agent }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: agent
          image: jamboree
          args: [agent, --state=/state/agent]
          envFrom:
            - configMapRef: { name: jam-agent }
            - secretRef: { name: jam-storage, optional: true }
          env:
            - name: JAM_INVITE
              valueFrom:
                secretKeyRef: { name: jam-agent-invite, key: token }
          volumeMounts:
            - { name: state, mountPath: /state }
            - { name: scratch, mountPath: /tmp }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - { name: state, emptyDir: {} }
        - { name: scratch, emptyDir: {} }
