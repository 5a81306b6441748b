"""What a backend's definition changes about a case: whether it is run, and with what tolerance."""

import dataclasses

from opverdict.backends.definition import Backend
from opverdict.backends.host import unmet_condition
from opverdict.core.case import NO_ERROR, Case, CaseInfo, Tolerance
from opverdict.core.providers import provider_name
from opverdict.core.rows import with_equal_rows
from opverdict.lists.loading import load_lists

_WEB_TOLERANCE_ON_GPU = Tolerance(1e-5, 1e-3, "web")
_RUNNER_RTOL = {provider_name("cuda"): 0.017, provider_name("openvino"): 0.009}


class Policy:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.lists = load_lists(backend)

    def skip_reason(self, info: CaseInfo, case: Case) -> str | None:
        return unmet_condition(case.platform_condition) or self.lists.skip_reason(info)

    def adjust(self, info: CaseInfo, case: Case) -> Case:
        tolerance = self._tolerance(info, case.tolerance)
        if tolerance is case.tolerance:
            return case
        # It is final.
        return dataclasses.replace(
            with_equal_rows(case), tolerance=tolerance, rounding=case.rounding and NO_ERROR
        )

    def _tolerance(self, info: CaseInfo, own: Tolerance) -> Tolerance:
        """In onnx_test_runner's order: config.txt, the command line, the lists, the case's own."""
        backend = self._backend
        if own.basis == "config":
            return own
        if backend.tolerance:
            return Tolerance(backend.tolerance["rtol"], backend.tolerance["atol"], clamp=own.clamp)
        if own.basis == "web" and backend.is_gpu:
            own = _WEB_TOLERANCE_ON_GPU
        elif own.basis == "runner":
            provider = provider_name(backend.options.get("provider", ""))
            own = dataclasses.replace(own, rtol=_RUNNER_RTOL.get(provider, own.rtol))
        return self.lists.tolerance(info, own) or own
