apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: jam-coordinator
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 5Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: jam-coordinator
spec:
  selector: { app.kubernetes.io/name: jam-coordinator }
  ports:
    - { name: https, port: 7700, targetPort: https }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: jam-coordinator
spec:
  replicas: 1
  serviceName: jam-coordinator
  selector:
    matchLabels: { app.kubernetes.io/name: jam-coordinator }
  template:
    metadata:
      labels: { app.kubernetes.io/name: jam-coordinator }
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
        - name: coordinator
          image: jamboree
          args: [coordinator, --state=/state, --listen=0.0.0.0:7700, --hosts=jam-coordinator]
          env:
            # For `kubectl exec jam-coordinator-0 -- jam status` and the like.
            - { name: JAM_CREDENTIALS, value: /state/admin.pem }
          ports:
            - { name: https, containerPort: 7700 }
          readinessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - { name: state, mountPath: /state }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - name: state
          persistentVolumeClaim: { claimName: jam-coordinator }
