"""Properties of the readers of CI variables that need no git."""

from hypothesis import given
from hypothesis import strategies as st

from opverdict.fleet.git import project_at
from opverdict.fleet.platforms import job_in

SHA = "a" * 40
parts = st.sampled_from(["main", "pr-1-abc", "gh-readonly-queue", "refs", "é", "$(id)", "1.2", "@all"])
names = st.lists(parts, min_size=1, max_size=4).map("/".join)
numbers = st.integers(1, 2**31 - 1).map(str)


@given(names, numbers)
def test_a_queues_branch_gives_its_target_and_number(target, number):
    ref = f"refs/heads/gh-readonly-queue/{target}/pr-{number}-{SHA}"
    request = job_in({"GITHUB_ACTIONS": "true", "GITHUB_REF": ref}).request
    assert (request.target, request.number, request.is_queued) == (target, number, True)


@given(names, names, numbers)
def test_platforms_agree_on_a_pull_request(branch, target, number):
    ref = f"refs/pull/{number}/merge"
    github = {"ACTIONS": "true", "REF": ref, "HEAD_REF": branch, "BASE_REF": target}
    gitlab = {"IID": number, "SOURCE_BRANCH_NAME": branch, "TARGET_BRANCH_NAME": target}
    azure = {"SOURCEBRANCH": f"refs/heads/{branch}", "TARGETBRANCH": f"refs/heads/{target}"}
    for prefix, variables, more in (
        ("GITHUB_", github, {}),
        ("CI_MERGE_REQUEST_", gitlab, {"GITLAB_CI": "true"}),
        ("SYSTEM_PULLREQUEST_", azure, {"TF_BUILD": "True", "BUILD_SOURCEBRANCH": ref}),
    ):
        request = job_in({prefix + name: value for name, value in variables.items()} | more).request
        assert (request.number, request.branch, request.target) == (number, branch, target)


@given(names, st.sampled_from(["git@h:{}.git", "https://u:p@h/{}", "ssh://git@h:22/{}.git/"]))
def test_every_form_of_an_address_names_the_same_project(path, form):
    assert project_at(form.format(path)) == path
