"""What the service does in the background."""

from opverdict_app.services.coordinator import lease_of
from opverdict_app.services.dispatch import Dispatcher
from opverdict_app.services.embedded import work_embedded
from opverdict_app.services.gate import conclude_checks
from opverdict_app.services.notify.courier import Courier
from opverdict_app.services.ownership import cancel_abandoned_runs
from opverdict_app.services.probes import ProbeSweep
from opverdict_app.services.recovery import LeaseSweep, StrandedSweep
from opverdict_app.services.retention import prune_in_background
from opverdict_app.services.service import Chore, Service
from opverdict_app.services.trigger import plan_checks


def chores_of(service: Service) -> list[Chore]:
    return [
        Chore(lambda service: cancel_abandoned_runs(service.database, service.settings.home), 2),
        Chore(LeaseSweep(), lease_of(service) / 15),
        Chore(StrandedSweep(), lease_of(service) / 3),
        Chore(ProbeSweep(), lease_of(service) / 3),
        *([Chore(Dispatcher(url), 1, is_woken=True)] if (url := service.settings.broker_url) else []),
        *([] if service.settings.broker_url else [Chore(work_embedded, 1)]),
        Chore(plan_checks, 2, is_woken=True),
        Chore(conclude_checks, 2, is_woken=True),
        Chore(Courier(service.config.alerts), min(1, lease_of(service) / 3), is_woken=True),
        Chore(prune_in_background, 6 * 3600),
    ]
