"""Names a build by all that goes into it, and finds the ancestors whose builds it may draw on."""

import itertools
import os
from collections.abc import Sequence

from linehound import cache
from linehound.errors import UsageError
from linehound.runtime.build.build_systems import NO_GOALS, Goals
from linehound.runtime.build.built import Manifest, Method
from linehound.runtime.build.lineage import Lineage
from linehound.runtime.build.unit_store import installed_in
from linehound.runtime.native import toolchain
from linehound.runtime.source.git import Repository, Tree
from linehound.runtime.source.version_stamp import tags_of
from linehound.settings import Settings


class Keys:
    """All builds get the version of the revision `named_as`."""

    def __init__(self, repository: Repository, settings: Settings, named_as: str) -> None:
        self._repository, compiler = repository, toolchain.current().key
        self.tags = tags_of(repository, named_as)
        if missing := [folder for folder in settings.mount if not os.path.isdir(folder)]:
            raise UsageError(f"--mount names {missing[0]}, which is not a folder.")
        installed = [installed_in(prefix) for prefix in settings.mount]
        self._surroundings = compiler, settings.sandbox, self.tags, installed

    def conditions(self, method: Method) -> object:
        return *self._surroundings, method

    def of_content(self, tree: Tree, method: Method, goals: Goals = NO_GOALS) -> str:
        files = [(path, entry[:2]) for path, entry in tree.files.items()]
        return cache.key_of(self.conditions(method), files, goals, Manifest.__struct_fields__)

    def place(
        self, tree: Tree, method: Method, others: Sequence[Method] = (), goals: Goals = NO_GOALS
    ) -> tuple[str, Lineage]:
        """A key names the sources, and the commits whose builds may have gone into it.

        So another commit with the same sources shares it only if it descends from those too.
        """
        (lineage, parents), content = self.ancestry(tree), self.of_content(tree, method, goals)
        # With nothing to reuse, it is made from its sources alone.
        is_alone = not method.recipe.configure and not lineage.has_compiled(method)
        known = ([], *parents.values(), *([lender] for lender in lineage.lenders))
        for heritage in known:
            key = cache.key_of(content, heritage)
            if any(cache.has("builds", k) for k in (key, *(cache.key_of(key, o) for o in others))):
                break
        else:
            heritage = [] if is_alone else parents[tree.revision]
        # What is made under another commit's key may not draw on more than the key says.
        is_own = heritage == parents[tree.revision]
        return cache.key_of(content, heritage), lineage if is_own else Lineage(tree.revision)

    def ancestry(self, tree: Tree) -> tuple[Lineage, dict[str, list[str]]]:
        repository = self._repository
        # That commit may have been amended since, and be gone.
        under = [repository.resolve(tree.head)] if tree.head and repository.has(tree.head) else []
        under += [tree.base] if tree.base else []
        parents = {tree.revision: under} if under else {}
        for revision in under or [tree.revision]:
            parents |= repository.parents(revision)
        lenders = tuple(dict.fromkeys(itertools.chain(parents, *parents.values())))
        return Lineage(tree.revision, lenders), parents
