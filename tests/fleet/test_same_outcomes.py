import re

from support.fleet import running_fleet


def test_two_workers_share_a_check_and_agree_with_a_local_run(new_cli, postgres, redis, cli):
    _, report = cli.run_json("onnx", "-e", "cpu")
    with running_fleet(new_cli, postgres, redis) as fleet:
        workers = [fleet.start_worker("cpu", wait=False) for _ in range(2)]
        fleet.wait_for_workers()
        [run] = fleet.concluded(fleet.trigger("cpu"))["runs"]
        results = fleet.get(f"/runs/{run['id']}/results", limit=10_000)["results"]
        fleet.stop_workers()
    [local] = report["runs"]
    assert (run["state"], run["environment"]) == ("finished", local["environment"] | {"calls": "up to 20"})
    assert outcomes(results) == outcomes(local["results"])
    shares = [sum(map(int, re.findall(r"(\d+) cases in", each.log.read_text()))) for each in workers]
    assert min(shares) > 0
    assert sum(shares) == len(results)


def outcomes(results):
    """Some disputed cases are random by nature."""
    return [(result["case"], result["disputed"] or result["outcome"]) for result in results]
