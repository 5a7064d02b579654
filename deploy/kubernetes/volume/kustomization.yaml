# Inputs, outputs and checkpoints on the ReadWriteMany claim dtc-data, at /data.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
images:
  - {name: dtc, newName: registry.example.com/dtc, newTag: 0.1.0}
patches:
  - {path: storage.yaml, target: {kind: DaskJob}}
  - {path: job.yaml, target: {kind: DaskJob}}
