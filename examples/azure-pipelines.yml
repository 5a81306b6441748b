# Set the pipeline's variables OPVERDICT_URL, OPVERDICT_TOKEN (secret; scope: trigger) and OPVERDICT_SOURCE
# (opverdict's git URL, or a wheel's). In Azure Repos, a branch policy starts it for pull requests.
trigger: [main]
pr: [main]

pool:
  vmImage: ubuntu-latest

steps:
  - checkout: self
    fetchDepth: "0" # later steps have no credentials with which to fetch more
  - task: UsePythonVersion@0
    inputs:
      versionSpec: "3.12"
  - script: pip install "$OPVERDICT_SOURCE"
  - script: pip wheel --no-deps --wheel-dir dist . # your runtime's own build
  - script: opverdict trigger onnx -e nightly --wheel dist/*.whl --wait-limit 3600
    env:
      OPVERDICT_TOKEN: $(OPVERDICT_TOKEN)
