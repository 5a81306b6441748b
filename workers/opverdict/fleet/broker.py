"""The broker only wakes workers. A message says "this backend has work", and the database holds the rest."""

from celery import Celery

WORK_TASK = "opverdict.work"  # its only argument is the backend's name
SOCKET_SECONDS = 5  # without it, a frozen Redis blocks a sender for good


def queue_of(backend: str) -> str:
    """Also the name of the list in Redis."""
    return f"opverdict.{backend}"


def make_celery(broker_url: str) -> Celery:
    celery = Celery("opverdict", broker=broker_url, set_as_current=False)
    celery.conf.update(
        accept_content=["json"],
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={"socket_timeout": SOCKET_SECONDS, "socket_connect_timeout": SOCKET_SECONDS},
        task_acks_late=False,  # leases bring lost work back, and much sooner
        task_ignore_result=True,
        task_publish_retry=False,  # the dispatcher's next round is the retry
        worker_consumer="opverdict.fleet.consumer:PromptConsumer",
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,  # the broker's password gives no power over workers
        worker_pool="threads",
        worker_prefetch_multiplier=1,
    )
    return celery
