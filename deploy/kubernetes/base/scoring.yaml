apiVersion: v1
kind: Service
metadata:
  name: jam-scoring
spec:
  selector: { app.kubernetes.io/name: jam-scoring }
  ports:
    - { name: https, port: 7701, targetPort: https }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jam-scoring
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: jam-scoring }
  template:
    metadata:
      labels: { app.kubernetes.io/name: jam-scoring }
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
      initContainers:
        - name: join
          image: jamboree
          args: [join, --credentials=/credentials/analyst.pem]
          env:
            - name: JAM_INVITE
              valueFrom:
                secretKeyRef: { name: jam-scoring-invite, key: token }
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
        - name: serve
          image: jamboree
          args:
            - serve
            - --credentials=/credentials/analyst.pem
            - --state=/state/models
            - --listen=0.0.0.0:7701
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --keys=/keys/keys
          ports:
            - { name: https, containerPort: 7701 }
          # It listens only once there is a model, and the first may take hours to train.
          startupProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 43200
          readinessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            timeoutSeconds: 5
          # Calls still arrive until every node has heard that the pod is going.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          volumeMounts:
            - { name: credentials, mountPath: /credentials }
            - { name: state, mountPath: /state }
            - { name: tls, mountPath: /tls, readOnly: true }
            - { name: keys, mountPath: /keys, readOnly: true }
          resources:
            requests: { cpu: 250m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - { name: credentials, emptyDir: { medium: Memory } }
        - { name: state, emptyDir: {} }
        - { name: tls, secret: { secretName: jam-scoring-tls } }
        - { name: keys, secret: { secretName: jam-scoring-keys } }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: jam-scoring
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: jam-scoring }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: jam-scoring
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: jam-scoring }
