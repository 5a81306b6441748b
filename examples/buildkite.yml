# Add to .buildkite/pipeline.yml. The agent needs Python, and in its environment OPVERDICT_URL,
# OPVERDICT_TOKEN (scope: trigger) and OPVERDICT_SOURCE (opverdict's git URL, or a wheel's).
steps:
  - label: ONNX conformance
    commands:
      - python3 -m venv .ci-venv && . .ci-venv/bin/activate
      - pip install "$$OPVERDICT_SOURCE"
      - pip wheel --no-deps --wheel-dir dist . # your runtime's own build
      - opverdict trigger onnx -e nightly --wheel dist/*.whl --wait-limit 3600
