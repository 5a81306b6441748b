"""What the OpenAPI document says of the whole API, and of what many routes share. All is Markdown."""

INTRODUCTION = """\
Read how ONNX runtimes do on each operator, and check a commit for regressions.

- **To check a commit**, send `POST /api/v1/checks`, and poll `GET /api/v1/checks/{check_id}` until \
`conclusion` is not null.
- **Tokens** are sent as `Authorization: Bearer TOKEN`. `opverdict token create NAME --scope SCOPE` makes \
one. Each route names its scope: `admin` may do all, and `trigger` may also `read`. Most reading needs no \
token on a public service, or on loopback until the first token is made.
- **Try it out** sends a real request to this service, with the token that you give under **Authorize**. \
Without one it uses your sign-in, which only reads: to write, give a token.
- **Lists** take `limit` and `offset`, and give `total` and `next_offset`. **Errors** are JSON, with `detail`.
"""

# In the order of the page.
TAGS = {
    "checks": "Test a commit, and learn what it broke.",
    "regressions": "The cases that a commit broke, and those that fail now and then.",
    "slowdowns": "The cases that a commit made slower.",
    "runs": "One suite on one backend: its results, their evidence, and reproducers.",
    "matrix": "The score of each operator on each backend.",
    "support": "Each operator's support by dtype and version, from all suites.",
    "search": "Find cases by operator, dtype and outcome, across backends.",
    "diff": "What changed between two runs.",
    "timings": "Times over commits, and the relative speed of backends.",
    "models": "Whether your own model runs correctly on each backend.",
    "alerts": "Summaries of checks, and the alerts that were sent.",
    "uploads": "Wheels, suites and finished runs, sent by CI jobs.",
    "fleet": "The workers and their queues.",
    "monitoring": "For load balancers. Prometheus reads `/metrics`.",
    "worker": "What `opverdict worker` calls. Other programs have no need of these.",
}

ERRORS = {
    400: "The request cannot be carried out, or its `Host` is unknown.",
    401: "The token is missing, unknown or revoked.",
    403: "The token is for another scope or project.",
    404: "What the request names does not exist.",
    413: "The body is too large.",
    422: "A parameter or field is missing or not valid. `detail` says which.",
    429: "Too many requests. `Retry-After`, where it is sent, says how many seconds to wait.",
    503: "The database does not answer, is damaged, or has a full disk.",
    507: "The service's disk has no room for the upload.",
}

# Errors that only some routes give, by the names of the routes' functions.
OWN_ERRORS = {
    name: {status: text}
    for status, text, names in [
        (409, "The `Idempotency-Key` was used for a different request.", "create_check submit_runs"),
        (409, "The check was submitted, or the `Idempotency-Key` was used before.", "rerun_check"),
        (409, "The check has finished, or was superseded.", "cancel_check"),
        (
            409,
            "It is no longer open, or its `history` has an entry after `seen`.",
            "acknowledge withdraw_acknowledgement accept withdraw_acceptance",
        ),
        (409, "The name is that of a built-in or configured suite.", "push_suite"),
        (409, "A run has not finished.", "read_diff download_diff read_timings"),
        (409, "The delivery is not failing.", "retry_delivery"),
        (
            409,
            "The stored pack is damaged.",
            "download_pack download_check_pack get_reproducer get_bug_report",
        ),
        (409, "The stored wheel is damaged.", "download_wheel download_check_wheel"),
        (410, "Another release read the model. Upload it again.", "get_model run_a_model_s_cases"),
    ]
    for name in names.split()
}

_CASES = ("Only the cases whose name has this text.", "resize")
_RUNS = "A run's `id`."

# The meaning and an example of each parameter, by its name or by FUNCTION.NAME. A route's own meaning wins.
PARAMETERS: dict[str, tuple[str, object]] = {
    "limit": ("The most items to return.", 20),
    "offset": ("How many items to skip.", None),
    "project": ("The project of the checks.", "acme/rt"),
    "branch": ("The branch of the checks.", "main"),
    "commit": ("The commit of the checks.", "9fceb02"),
    "pull_request": ("The number of a pull request.", 1234),
    "backend": ("A backend's name.", "cpu"),
    "suite": ("A suite's name.", "onnx"),
    "operator": ("An operator's name.", "Abs"),
    "dtype": ("", "float16"),
    "opset": ("", 18),
    "q": ("A search, as in the dashboard's search box.", "op:Resize dtype:float32"),
    "read_speed.q": ("Chooses operators by name.", "Resize"),
    "find_regressions.q": _CASES,
    "find_flaky_cases.q": _CASES,
    "outcome": ("An outcome, `failing` for every failure that counts, or `disputed`.", "wrong"),
    "show": ("Which operators to list.", None),
    "state": ("Whether it is open, or else how it ended.", None),
    "download_diff.kind": ("Only the cases that changed in this way.", None),
    "relative_to": ("The backend or run that the others are measured against.", "cpu"),
    "run": (_RUNS, 1),
    "run_id": (_RUNS, 1),
    "base": ("The `id` of the run to compare with.", 1),
    "head": ("The `id` of the run to judge.", 2),
    "name": ("A case's whole name.", "test_abs"),
    "case": ("A case's whole name.", "test_abs"),
    "file": ("The `name` of one of the result's `files`.", "log.txt"),
    "check_a_model.name": ("What to call the model.", "resnet50.onnx"),
    "upload_wheel.name": ("The wheel's file name.", "onnxruntime-1.26.0-cp311-cp311-linux_x86_64.whl"),
    "digest": ("The SHA-256 of a wheel, or the digest of a pack.", None),
    "check_id": ("A check's `id`.", 1),
    "regression_id": ("A regression's `id`.", 1),
    "slowdown_id": ("A slowdown's `id`.", 1),
    "delivery_id": ("A delivery's `id`.", 1),
    "comparison_id": ("A comparison's `id`.", 1),
    "model_id": ("The `id` in the answer to the model's upload.", None),
    "shard_id": ("The shard of a claim.", 1),
    "next": ("A random ticket.", None),
    "whole_cause": ("Also the other open regressions with its cause and commit.", None),
    "whole_group": ("Also its commit's other slowdowns of the same operators.", None),
}
