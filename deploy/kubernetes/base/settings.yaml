# The environment of the runner, the scheduler and the workers.
apiVersion: v1
kind: ConfigMap
metadata:
  name: dtc-settings
data:
  # Mutual TLS, since not every network plugin enforces a NetworkPolicy.
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /run/dtc-tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /run/dtc-tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /run/dtc-tls/tls.key
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /run/dtc-tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /run/dtc-tls/tls.key
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /run/dtc-tls/tls.crt
  DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /run/dtc-tls/tls.key
  # HTTP has no login, so it serves the probes and nothing else.
  DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES: '["distributed.http.health"]'
  DASK_DISTRIBUTED__WORKER__HTTP__ROUTES: '["distributed.http.health"]'
  # The runner starts first, and the other pods may need new nodes.
  DASK_DTC__WORKER_TIMEOUT: 15m
