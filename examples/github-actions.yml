# Copy to .github/workflows/. Set the variable OPVERDICT_URL and the secret OPVERDICT_TOKEN (scope: trigger).
name: ONNX conformance

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  conformance:
    # Pull requests from forks get no secrets.
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 50 # to find a tested ancestor
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$OPVERDICT_SOURCE"
        env:
          OPVERDICT_SOURCE: ${{ vars.OPVERDICT_SOURCE }} # opverdict's git URL, or a wheel's
      - run: pip wheel --no-deps --wheel-dir dist . # your runtime's own build
      - run: opverdict trigger onnx -e nightly --wheel dist/*.whl --wait-limit 3600
        env:
          OPVERDICT_URL: ${{ vars.OPVERDICT_URL }}
          OPVERDICT_TOKEN: ${{ secrets.OPVERDICT_TOKEN }}
