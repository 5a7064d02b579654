# Lets the runner and the workers reach the object store. Narrow it with `to` where you can.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dtc-s3
spec:
  podSelector:
    matchLabels:
      dask.org/cluster-name: dtc
    matchExpressions:
      - {key: dask.org/component, operator: In, values: [job-runner, worker]}
  policyTypes: [Egress]
  egress:
    - ports:
        - {protocol: TCP, port: 443}
