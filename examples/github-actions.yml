# Copy to .github/workflows/. Set the secret OPVERDICT_TOKEN (scope: trigger), and the variables OPVERDICT_URL
# and OPVERDICT_SOURCE. To make it a required check, name the job "conformance" in the branch's rules.
name: ONNX conformance

# No path filters: a required check that never starts blocks the merge.
on:
  push:
    branches: [main]
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  conformance:
    # A pull request from a fork gets no secrets, and so fails. GitHub counts a skipped job as passed, so add
    # the next line only if you require a merge queue, which then checks the fork's change.
    # if: github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 50 # opverdict tries to fetch more
      # In a container, git may take the checkout for another user's. Then add:
      # - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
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
