"""onnxruntime, with the operators in the option `slowed` taking longer by the option `share`."""

import time

from opverdict.executor.adapter import Session
from opverdict.runtimes.onnxruntime.adapter import OrtAdapter


class SlowedSession(Session):
    def __init__(self, session, share):
        self._session, self._share = session, share
        self.run, self.feed, self.placement = session.run, session.feed, session.placement

    def repeater(self, inputs):
        call = self._session.repeater(inputs)

        def slowed():
            started = time.perf_counter()
            call()
            until = started + (time.perf_counter() - started) * (1 + self._share)
            while time.perf_counter() < until:  # busy, as a slower kernel would be
                pass

        return slowed


class SlowingAdapter(OrtAdapter):
    def __init__(self, options):
        options = dict(options)
        self._slowed, self._share = set(options.pop("slowed")), options.pop("share")
        super().__init__(options)

    def load(self, model):
        session = super().load(model)
        return SlowedSession(session, self._share) if self._slowed & set(model.subjects) else session


ADAPTER = SlowingAdapter
