"""This module finds the commit that a revision names, or says what has to be fetched first."""

import re
import shlex

from circuit_ls.errors import UserError
from circuit_ls.formats.schema.wording import quote
from circuit_ls.project.repository import Repository

_SHALLOW = "this is a shallow clone, so run"
_IN_ACTIONS = ", or in GitHub Actions give actions/checkout `fetch-depth: 0`"


def commit_named(repository: Repository, revision: str) -> str:
    """Returns the commit that a revision names. `REV...` names the one at which HEAD branched from REV."""
    repository.output("rev-parse", "--git-dir")  # This fails with git's own reason if there is no repository.
    return _merge_base(repository, revision) if "..." in revision else _commit_of(repository, revision)


def _merge_base(repository: Repository, revisions: str) -> str:
    first, second = (name or "HEAD" for name in revisions.split("...", 1))
    commits = [_commit_of(repository, name) for name in (first, second)]
    if found := repository.output("merge-base", *commits, may_fail=True):
        return found
    advice = f"; {_SHALLOW} `git fetch --unshallow`{_IN_ACTIONS}" if _is_shallow(repository) else ""
    raise UserError(f"{quote(first)} and {quote(second)} have no commit in common in {repository.folder}{advice}")


def _commit_of(repository: Repository, revision: str) -> str:
    name = revision
    # This takes two steps, since a suffix would become a part of a revision such as `:/message`.
    for suffix in ("", "^{commit}"):
        is_plain = name.isprintable() and not name.startswith(("-", "^"))
        name = repository.object_named(name + suffix) if is_plain else ""
        if not name:
            advice = _fetch_advice(repository, revision)
            raise UserError(f"git knows no commit {quote(revision)} in {repository.folder}{advice}")
    return name


def _fetch_advice(repository: Repository, revision: str) -> str:
    if not _is_shallow(repository):
        return ""
    remotes = repository.output("remote").split()
    name = re.split(r"[~^]", revision)[0]
    remote, _, branch = name.partition("/")
    if remote in remotes and branch:
        wanted = [remote, f"{branch}:refs/remotes/{name}"]
    elif remotes and not name.endswith("HEAD") and re.fullmatch(r"\w[\w./-]*", name):
        wanted = [remotes[0], name if re.fullmatch(r"[0-9a-f]{40}", name) else f"{name}:{name}"]
    else:
        wanted = []
    is_abbreviated = re.fullmatch(r"[0-9a-f]{7,39}", name)
    command = shlex.join(["git", "fetch", "--unshallow", *(() if is_abbreviated else wanted)])
    return f"; {_SHALLOW} `{command}`{_IN_ACTIONS}"


def _is_shallow(repository: Repository) -> bool:
    return repository.output("rev-parse", "--is-shallow-repository") == "true"
