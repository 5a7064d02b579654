- op: add
  path: /spec/job/spec/volumes/-
  value: {name: data, persistentVolumeClaim: {claimName: dtc-data}}
- op: add
  path: /spec/job/spec/containers/0/volumeMounts/-
  value: {name: data, mountPath: /data}
- op: add
  path: /spec/cluster/spec/worker/spec/volumes/-
  value: {name: data, persistentVolumeClaim: {claimName: dtc-data}}
- op: add
  path: /spec/cluster/spec/worker/spec/containers/0/volumeMounts/-
  value: {name: data, mountPath: /data}
