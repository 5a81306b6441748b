"""The broker only wakes workers. A message says "this backend has work", and the database holds the rest."""

import os
import ssl

from celery import Celery

from opverdict.core.errors import OpverdictError

WORK_TASK = "opverdict.work"  # its only argument is the backend's name
SOCKET_SECONDS = 5  # without it, a frozen Redis blocks a sender for good
_VERIFIED = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}  # Celery's default is neither


def queue_of(backend: str) -> str:
    """Also the name of the list in Redis."""
    return f"opverdict.{backend}"


def make_celery(broker_url: str) -> Celery:
    """Connects to nothing yet. Raises OpverdictError for an address that can never work."""
    broker_url = broker_url.strip()
    if broker_url.startswith("sentinel://"):
        raise _unusable("Redis Sentinel is not supported; name one server, with redis:// or rediss://")
    if not broker_url.startswith(("redis://", "rediss://", "redis+socket://")):
        raise _unusable("it must start with redis:// or rediss://")
    for name in ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL"):
        os.environ.pop(name, None)  # another program's, which Celery would prefer to ours
    celery = Celery("opverdict", broker=broker_url, set_as_current=False)
    celery.conf.update(
        accept_content=["json"],
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            # When an acknowledgement fails in Redis, kombu counts the message as in hand for good. It then
            # reads no other, and so never learns that its connection is gone. Leases bring lost work back.
            "ack_emulation": False,
            "socket_timeout": SOCKET_SECONDS,
            "socket_connect_timeout": SOCKET_SECONDS,
        },
        broker_use_ssl=broker_url.startswith("rediss://") and _VERIFIED,
        task_ignore_result=True,
        task_publish_retry=False,  # the dispatcher's next round is the retry
        worker_consumer="opverdict.fleet.consumer:PromptConsumer",
        worker_enable_remote_control=False,  # the broker's password gives no power over workers
        worker_pool="solo",
        worker_prefetch_multiplier=1,
    )
    _check_options(celery)
    return celery


def _check_options(celery: Celery) -> None:
    from redis import SSLConnection

    try:
        tls = celery.connection_for_read().ssl or {}
        SSLConnection(**tls)
    except (ValueError, TypeError, LookupError):  # their words may quote a part of the password
        raise _unusable(
            "it must look like rediss://:PASSWORD@HOST:PORT/0?ssl_ca_certs=FILE, "
            "with any of /?#@; in the password percent-encoded"
        ) from None
    if authorities := tls.get("ssl_ca_certs"):
        try:
            ssl.create_default_context(cafile=authorities)
        except OSError as error:
            raise _unusable(f"no certificate can be read from {authorities}: {error.strerror}") from None


def try_broker(celery: Celery) -> None:
    """A refusal is an error. A broker that is merely down is not."""
    from redis.exceptions import AuthenticationError, RedisError, ResponseError

    try:
        with celery.connection_for_read() as connection:
            connection.transport.establish_connection()
    except (AuthenticationError, ResponseError) as error:
        raise OpverdictError(f"the broker refuses OPVERDICT_BROKER_URL: {error}") from None
    except (RedisError, OSError) as error:
        if isinstance(cause := error.__context__, ssl.SSLCertVerificationError):
            raise _unusable(
                f"the broker's certificate is not trusted: {cause.verify_message.rstrip('.')}. Use the host "
                "name in the certificate, and name an authority of your own with ?ssl_ca_certs=FILE"
            ) from None
    except (ValueError, TypeError) as error:
        raise _unusable(str(error)) from None


def _unusable(reason: str) -> OpverdictError:
    return OpverdictError(f"cannot use OPVERDICT_BROKER_URL: {reason}")
