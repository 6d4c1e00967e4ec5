# To train again, delete this job and apply once more.
apiVersion: batch/v1
kind: Job
metadata:
  name: jam-training
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: { app.kubernetes.io/name: jam-training }
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: join
          image: jamboree
          args: [join, --credentials=/credentials/analyst.pem]
          env:
            - name: JAM_INVITE
              valueFrom:
                secretKeyRef: { name: jam-training-invite, key: token }
          volumeMounts:
            - { name: credentials, mountPath: /credentials }
          resources:
            requests: { cpu: 50m, memory: 32Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      containers:
        - name: train
          image: jamboree
          # Once one shard is connected, the coordinator waits for all, however many there now are.
          args: [train, --credentials=/credentials/analyst.pem, --name=$(JAM_NAME), --min-sites=1]
          envFrom:
            - configMapRef: { name: jam-training }
          volumeMounts:
            - { name: credentials, mountPath: /credentials }
          resources:
            requests: { cpu: 50m, memory: 32Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - { name: credentials, emptyDir: { medium: Memory } }
