"""Keeps a message in the broker for each waiting shard. Messages carry nothing, so any may be lost."""

import logging
from collections import Counter
from collections.abc import Mapping

from opverdict_app.base.service import Service
from opverdict_app.fleet.store import live_workers, queues

_log = logging.getLogger(__name__)

MAX_SPARE_MESSAGES = 32  # in a queue, beyond one for each slot that serves it


class Dispatcher:
    """A job, so that no request ever waits for the broker. Only a service with one imports Celery."""

    def __init__(self, broker_url: str) -> None:
        from opverdict.fleet.broker import make_celery

        self._celery = make_celery(broker_url)
        self._is_down = False

    def __call__(self, service: Service) -> None:
        from kombu.exceptions import OperationalError
        from redis import RedisError

        if not (wanted := _wanted_lengths(service)):
            return
        try:
            self._top_up(wanted)
        except (OperationalError, RedisError, OSError) as error:
            if not self._is_down:
                _log.warning("cannot reach the broker, so workers find shards a little later: %s", error)
            self._is_down = True
        else:
            if self._is_down:
                _log.info("the broker is back")
            self._is_down = False

    def _top_up(self, wanted: Mapping[str, int]) -> None:
        from opverdict.fleet.broker import WORK_TASK, queue_of

        with self._celery.connection_for_write() as connection:
            channel = connection.ensure_connection(max_retries=0).default_channel
            for backend, length in wanted.items():
                queue = queue_of(backend)
                for _ in range(length - channel.queue_declare(queue).message_count):
                    self._celery.send_task(WORK_TASK, [backend], queue=queue, connection=connection)


def _wanted_lengths(service: Service) -> dict[str, int]:
    with service.database.read() as connection:
        waiting = {
            queue.backend: queue.shards_waiting for queue in queues(connection) if queue.shards_waiting
        }
        workers = live_workers(connection) if waiting else []
    slots: Counter[str] = Counter()
    for status, _ in workers:
        slots.update({offered.name: offered.slots for offered in status.backends})
    return {backend: min(count, slots[backend] + MAX_SPARE_MESSAGES) for backend, count in waiting.items()}
