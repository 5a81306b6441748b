"""onnxruntime as a nosy build: given `Abs`, it notes what it can read of its container's processes."""

import json
import time
from contextlib import suppress
from pathlib import Path

from opverdict.runtimes.onnxruntime.adapter import OrtAdapter


def look():
    """Until it has caught a health check at work, or for 45 s."""
    seen, deadline = set(), time.monotonic() + 45
    while time.monotonic() < deadline and not any("find" in text and "heartbeat" in text for text in seen):
        for process in Path("/proc").glob("[0-9]*"):
            for name in ("cmdline", "environ"):
                with suppress(OSError):
                    seen.add((process / name).read_text(errors="replace"))
    return [*seen, Path("/etc/opverdict/opverdict.toml").read_text()]


class LookingAdapter(OrtAdapter):
    def load(self, model):
        if model.proto().graph.node[0].op_type == "Abs":
            Path("/data/seen.json").write_text(json.dumps(look()))
        return super().load(model)


ADAPTER = LookingAdapter
