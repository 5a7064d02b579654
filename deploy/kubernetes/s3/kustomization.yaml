# Inputs, outputs and checkpoints on S3, with the AWS_* variables in the Secret dtc-s3.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - egress.yaml
images:
  - {name: dtc, newName: registry.example.com/dtc, newTag: 0.1.0}
patches:
  - {path: storage.yaml, target: {kind: DaskJob}}
  - {path: job.yaml, target: {kind: DaskJob}}
