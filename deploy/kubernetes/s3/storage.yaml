- op: add
  path: /spec/job/spec/containers/0/envFrom/-
  value: {secretRef: {name: dtc-s3}}
- op: add
  path: /spec/cluster/spec/worker/spec/containers/0/envFrom/-
  value: {secretRef: {name: dtc-s3}}
