# A site's key, terms and audit log must outlive its pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: jam-agent
spec:
  template:
    spec:
      containers:
        - name: agent
          volumeMounts:
            - { name: data, mountPath: /data, readOnly: true }
      volumes:
        - { name: state, $patch: delete }
        - name: data
          persistentVolumeClaim: { claimName: jam-data, readOnly: true }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
