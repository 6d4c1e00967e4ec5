# Makes the agents two shards of a sample data set.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: jam-agent
spec:
  replicas: 2
  template:
    spec:
      initContainers:
        - name: sample-data
          image: jamboree
          args: [demo, --bank=north, --dir=/data]
          volumeMounts:
            - { name: sample-data, mountPath: /data }
          resources:
            requests: { cpu: 50m, memory: 32Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      containers:
        - name: agent
          env:
            - { name: JAM_SHARD, value: auto/2 } # as many as `replicas`
          volumeMounts:
            - { name: sample-data, mountPath: /data, readOnly: true }
      volumes:
        - { name: sample-data, emptyDir: {} }
