import threading

import pytest

from opverdict.backends.definition import Backend
from opverdict.process.child import Stopped
from opverdict.runner.host_locks import exclusive_use, shared_use
from support.faults import faulty_section, wait_until

CPU = Backend("cpu", "onnxruntime")
GPU_0, GPU_1 = (Backend("gpu", "onnxruntime", devices=(number,)) for number in (0, 1))


def gets_in(way, home, backend):
    try:
        with way(home, backend, lambda: True):
            return True
    except Stopped:
        return False


@pytest.mark.parametrize(
    ("timed", "may_work"), [(CPU, [False, False, False]), (GPU_0, [False, False, True])], ids=["cpu", "gpu"]
)
def test_what_may_go_on_beside_a_measurement(tmp_path, timed, may_work):
    with exclusive_use(tmp_path, timed):
        assert [gets_in(shared_use, tmp_path, each) for each in (CPU, GPU_0, GPU_1)] == may_work
        assert not any(gets_in(exclusive_use, tmp_path, each) for each in (CPU, GPU_0, GPU_1))
    assert gets_in(exclusive_use, tmp_path, timed)


def test_ordinary_work_shares_the_host_but_cannot_overtake_a_waiting_measurement(tmp_path):
    def measure():
        with exclusive_use(tmp_path, CPU):
            measured.set()

    measured = threading.Event()
    with shared_use(tmp_path, CPU):
        assert gets_in(shared_use, tmp_path, CPU)
        threading.Thread(target=measure, daemon=True).start()
        wait_until(lambda: not gets_in(shared_use, tmp_path, CPU))
        assert not measured.is_set()
    assert measured.wait(30)


def test_a_shard_of_another_process_keeps_a_measurement_out_until_that_process_dies(cli):
    cli.configure(faulty_section({"test_abs": "hang"}, cli.folder))
    process = cli.start("run", "onnx", "-e", "faulty", "-n", "abs")
    wait_until((cli.folder / "hanging").exists)
    assert not gets_in(exclusive_use, cli.home, CPU)
    process.kill()
    wait_until(lambda: gets_in(exclusive_use, cli.home, CPU))
