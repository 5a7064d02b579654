# What to run, and on what. Keep --workers equal to the replicas.
- op: replace
  path: /spec/job/spec/containers/0/args
  value:
    - complete
    - /data/input.parquet
    - --output=/data/completed.parquet
    - --workers=2
- op: replace
  path: /spec/cluster/spec/worker/replicas
  value: 2
- op: replace
  path: /spec/cluster/spec/worker/spec/containers/0/resources
  value:
    requests: {cpu: "1", memory: 4Gi}
    limits: {cpu: "1", memory: 4Gi}
