apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: jam-agent
spec:
  replicas: 16
  template:
    spec:
      initContainers:
        - { name: sample-data, $patch: delete }
      containers:
        - name: agent
          env:
            - { name: JAM_SHARD, value: auto/16 } # as many as `replicas`
            - { name: JAM_THREADS, value: "4" }
          volumeMounts:
            - { mountPath: /data, $patch: delete }
          # Every round waits for the slowest shard, so each has its cores and memory to itself.
          resources:
            requests: { cpu: "4", memory: 8Gi }
            limits: { memory: 8Gi }
      volumes:
        - { name: sample-data, $patch: delete }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: jam-agent }
