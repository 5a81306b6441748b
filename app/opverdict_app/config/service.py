"""The `[service]` table. A plain dataclass, so that its defaults are there without Pydantic."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ServiceOptions:
    url: str | None = None  # as users reach it, for links
    public: bool = False  # reading needs no token
    max_queued_checks: int = 200
    max_upload_mb: int = 4096
    keep_days: int = 90  # 0 keeps everything

    def __post_init__(self) -> None:
        if self.url is not None and not self.url.startswith(("http://", "https://")):
            raise ValueError("url must start with http:// or https://")
        if min(self.max_queued_checks, self.max_upload_mb) < 1 or not 0 <= self.keep_days <= 36_500:
            raise ValueError("limits must be 1 or more, and keep_days from 0 to 36,500")
