apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: jam-coordinator
spec:
  template:
    spec:
      containers:
        - name: coordinator
          resources:
            requests: { cpu: "2", memory: 1Gi }
