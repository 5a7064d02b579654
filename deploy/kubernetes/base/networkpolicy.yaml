# The job's pods reach each other and DNS, and nothing else reaches them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dtc
spec:
  podSelector: &job
    matchLabels:
      dask.org/cluster-name: dtc
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: *job
  egress:
    - to:
        - podSelector: *job
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
