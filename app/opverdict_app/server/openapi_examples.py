"""Examples of bodies and answers, by the name of their model. The answers are from real runs."""

_COMMIT = {"project": "acme/rt", "commit": "9fceb02", "branch": "main"}
_CHECK = {**_COMMIT, "backends": ["cpu"], "suites": ["onnx"]}
_ACCEPTED = {"id": 1, "url": "http://127.0.0.1:8000/checks/1"}
_PACK = "18f8793df68de335ab36a99780ac1ddd1712996b471be7cf14df23c7e240d544"
_RUNTIME = {"onnxruntime": "1.32.0", "provider": "CPUExecutionProvider"}
_SCORED = {"pass": 1764, "inexact": 43, "wrong": 5, "unsupported": 395, "error": 2, "skipped": 8}
_RUN: dict[str, object] = {
    "id": 1,
    "backend": "cpu",
    "suite": "onnx",
    "pack_digest": _PACK,
    "state": "finished",
    "reason": None,
    "environment": _RUNTIME,
    "selection": {},
    "options": {},
    "is_whole": True,
    "is_timed": False,
    "total": 2251,
    "done": 2251,
    "created_at": "2026-12-31T14:10:28.600511Z",
    "started_at": "2026-12-31T14:10:28.621295Z",
    "finished_at": "2026-12-31T14:10:31.200127Z",
    **dict.fromkeys(["check_id", "project", "branch", "pull_request", "probe"]),
    "build": {},
    "problems": [],
    "counts": {**_SCORED, "unsupported": 401, "acceptable": 28},
    "scored": _SCORED,
}
_RESULT = {
    "case": "test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask_causal",
    "digest": "337f4d812002b2bd38bd0452fbb0a5b36ac6ac0df78e42dcf11449405b4d80a8",
    "operators": ["Attention"],
    "opset": 23,
    "dtypes": ["float32"],
    "expanded": False,
    "scored": True,
    "outcome": "wrong",
    "message": "output 'qk_matmul_output': 84 of 432 values differ; worst at [0, 0, 0, 13]: "
    "got -3.4028235e+38, expected -inf",
    "flaky": False,
    "load_ms": 0.4671,
    "run_ms": 0.1034,
    "max_error": 2.384185791015625e-07,
    **dict.fromkeys(["disputed", "origin", "error_share", "error_steps", "details"]),
}
_QUEUED = {
    **_ACCEPTED,
    **_CHECK,
    "state": "queued",
    **dict.fromkeys(["conclusion", "reason", "pull_request", "target", "superseded_by", "finished_at"]),
    "is_submitted": False,
    "build": {},
    "priority": "normal",
    "created_at": "2026-12-31T14:12:22.275190Z",
    "regressions": [],
    "slowdowns": [],
    "runs": [],
    "waiting_for": [
        {"kind": "suites", "text": "Preparing the suites: onnx", "backend": None, "checks_ahead": None}
    ],
}
_FIRST = {"limit": 1, "offset": 0, "next_offset": 1}

EXAMPLES: dict[str, object] = {
    "CheckRequest": _CHECK,
    "BuildRequest": {**_COMMIT, "packages": ["onnxruntime==1.26.0"]},
    "Acknowledgement": {"note": "The fix is in review.", "ticket": "RT-1234"},
    "SlowdownAcceptance": {"note": "The price of the more exact kernel."},
    "PushedSuite": {"name": "acme-ops", "pack": _PACK},
    "WorkerStatus": {
        "id": "w1",
        "host": "ci-1",
        "version": "0.1.0",
        "backends": [{"name": "cpu", "slots": 4}],
    },
    "ClaimRequest": {"ticket": "5f2c9a", "host": "ci-1", "environment": _RUNTIME},
    "Attempt": {"attempt": 1},
    "Completion": {"attempt": 1, "results": [[0, "pass", "", 0.47, 0.1, 0.0, None, None, False, None]]},
    "BrokenRun": {"reason": "The build does not install."},
    "Accepted": _ACCEPTED,
    "CheckDocument": _QUEUED,
    "CheckList": {**_FIRST, "total": 1, "next_offset": None, "checks": [_QUEUED]},
    "CountedRun": _RUN,
    "RunList": {**_FIRST, "total": 6, "offset": 5, "next_offset": None, "runs": [_RUN]},
    "FoundResults": {"total": 5, **_FIRST, "results": [_RESULT], "hint": None},
}
