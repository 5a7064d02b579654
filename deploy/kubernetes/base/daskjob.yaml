# An overlay supplies the image, the storage, the command and the workers' number and size.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: dtc
spec:
  job:
    spec:
      <<: &pod
        automountServiceAccountToken: false
        enableServiceLinks: false
        securityContext:
          runAsNonRoot: true
          runAsUser: 10001
          runAsGroup: 10001
          fsGroup: 10001
          fsGroupChangePolicy: OnRootMismatch
          seccompProfile: {type: RuntimeDefault}
        volumes:
          - name: tmp # the kernel cache, and what Dask spills
            emptyDir: {sizeLimit: 10Gi}
          - name: tls
            secret: {secretName: dtc-tls, defaultMode: 288} # 0440
      # By default a failed runner restarts for ever, and keeps its workers.
      restartPolicy: Never
      activeDeadlineSeconds: 86400
      containers:
        - name: runner
          <<: &container
            image: dtc
            envFrom:
              - configMapRef: {name: dtc-settings}
            volumeMounts:
              - {name: tmp, mountPath: /tmp}
              - {name: tls, mountPath: /run/dtc-tls, readOnly: true}
            terminationMessagePolicy: FallbackToLogsOnError
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
          # Only a lost cluster (75) is worth another attempt, which resumes from the checkpoint.
          command:
            - bash
            - -c
            - |
              trap 'kill "$run"; wait "$run"; exit 143' TERM
              for attempt in 1 2 3 4; do
                dtc "$@" &
                run=$!
                wait "$run"
                code=$?
                [ "$code" = 75 ] || break
              done
              exit "$code"
            - runner
          args: [--help]
          env:
            - &address # in place of the operator's, which is plain TCP
              name: DASK_SCHEDULER_ADDRESS
              value: tls://dtc-scheduler:8786
          resources:
            requests: &runner-size {cpu: "1", memory: 2Gi}
            limits: *runner-size
  cluster:
    spec:
      scheduler:
        spec:
          <<: *pod
          containers:
            - name: scheduler
              <<: *container
              command: [dask, scheduler]
              args: [--protocol=tls, --port=8786, --no-dashboard, "--dashboard-address=:8787"]
              ports:
                - {name: tcp-comm, containerPort: 8786}
                - &health-port {name: http-health, containerPort: 8787}
              resources:
                requests: &scheduler-size {cpu: "1", memory: 2Gi}
                limits: *scheduler-size
              startupProbe: &starting
                httpGet: &health {path: /health, port: http-health}
                periodSeconds: 2
                failureThreshold: 450
              readinessProbe:
                httpGet: *health
                timeoutSeconds: 10
              livenessProbe: &alive
                httpGet: *health
                periodSeconds: 30
                timeoutSeconds: 20
                failureThreshold: 6
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: dtc
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm}
      worker:
        replicas: 2
        spec:
          <<: *pod
          containers:
            - name: worker
              <<: *container
              command: [dask, worker]
              args:
                - --nthreads=$(CPU_LIMIT)
                - --memory-limit=$(MEMORY_LIMIT)
                - --no-dashboard
                - --dashboard-address=:8787
              env:
                - *address
                # Dask's limits are read from the container's, so the two cannot drift apart.
                - name: CPU_LIMIT
                  valueFrom:
                    resourceFieldRef: {resource: limits.cpu}
                - name: MEMORY_LIMIT
                  valueFrom:
                    resourceFieldRef: {resource: limits.memory}
              ports: [*health-port]
              resources:
                requests: &worker-size {cpu: "1", memory: 4Gi}
                limits: *worker-size
              startupProbe: *starting
              livenessProbe: *alive
