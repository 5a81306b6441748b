# One image for the service and its workers. GPU runtimes bring CUDA as wheels, so it needs no CUDA base.
FROM node:22-bookworm-slim AS node

FROM python:3.11-slim-bookworm
# MXNet needs libgomp and libquadmath, WebGPU Vulkan's loader, and StringNormalizer the locale.
# A health check starts as `env`, with the worker's secrets. Linux hides those of a program that cannot be read.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 libquadmath0 libvulkan1 locales \
    && rm -r /var/lib/apt/lists/* \
    && localedef --inputfile en_US --charmap UTF-8 en_US.UTF-8 \
    && chmod go-r /usr/bin/env \
    && ln --symbolic ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && useradd --create-home --uid 10001 opverdict \
    && install --directory --owner opverdict --group opverdict /data
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
ENV PATH=/opt/opverdict/bin:$PATH OPVERDICT_HOME=/data ORT_DISABLE_TELEMETRY=1

# The dependencies come first, so that a change of source does not install them again.
COPY constraints.txt pyproject.toml /source/
RUN python -m venv /opt/opverdict \
    && pip install --no-cache-dir --constraint /source/constraints.txt uv \
    && uv pip install --python /opt/opverdict --no-cache --compile-bytecode \
        --constraints /source/constraints.txt --requirements /source/pyproject.toml
COPY . /source/
RUN pip install --no-cache-dir --no-deps /source

USER opverdict
WORKDIR /data
EXPOSE 8000
CMD ["opverdict", "serve", "--host", "0.0.0.0", "--port", "8000"]
