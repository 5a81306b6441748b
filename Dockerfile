# One image for the service and its workers. GPU runtimes bring CUDA as wheels, so it needs no CUDA base.
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY constraints.txt pyproject.toml README.md LICENSE ./
COPY app app
COPY workers workers
COPY templates templates
COPY migrations migrations
RUN python -m venv /opt/opverdict \
    && /opt/opverdict/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -r /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 opverdict \
    && install --directory --owner opverdict --group opverdict /data
COPY --from=build /opt/opverdict /opt/opverdict
ENV PATH=/opt/opverdict/bin:$PATH OPVERDICT_HOME=/data ORT_DISABLE_TELEMETRY=1
USER opverdict
WORKDIR /data
EXPOSE 8000
CMD ["opverdict", "serve", "--host", "0.0.0.0", "--port", "8000"]
