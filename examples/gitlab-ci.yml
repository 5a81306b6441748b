# Add to .gitlab-ci.yml. Set the CI/CD variables OPVERDICT_URL, OPVERDICT_TOKEN (masked; scope: trigger)
# and OPVERDICT_SOURCE (opverdict's git URL, or a wheel's).
conformance:
  image: python:3.12
  variables:
    GIT_DEPTH: "50" # opverdict tries to fetch more
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" # merged results and merge trains too
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - pip install "$OPVERDICT_SOURCE"
    - pip wheel --no-deps --wheel-dir dist . # your runtime's own build
    - opverdict trigger onnx -e nightly --wheel dist/*.whl --wait-limit 3600
