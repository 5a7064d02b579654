# From the top of the repository: docker build -f deploy/Dockerfile -t dtc .
FROM python:3.11-slim AS build
ARG EXTRAS=s3
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY dtc dtc
RUN python -m venv /opt/dtc && /opt/dtc/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-create-home dtc
COPY --from=build /opt/dtc /opt/dtc
# Only /tmp need be writable. Kernels are compiled there, for the CPU that the container gets.
ENV PATH=/opt/dtc/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /tmp
CMD ["dtc", "--help"]
