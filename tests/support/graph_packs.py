"""Small packs that stand in for the suite `graphs` and its seeds."""

import shutil

from opverdict.core.case import Case, CaseInfo, Tolerance
from opverdict.suites.catalog import graphs_recipe
from opverdict.suites.pack import write_pack
from opverdict.suites.pack_cache import PackCache


def graph_info(name, *operators):
    return CaseInfo(name, operators, 17, ("float32",), supporting=operators)


def plant_graphs(home, seed, cases=None):
    """The catalog then finds it in place of the seed's own. By default three that cannot be run."""
    if cases is None:
        infos = (graph_info(f"graphs/free/{seed}-{at}", "Add", each) for at, each in enumerate(_OPERATORS))
        cases = [(info, Case(info.name.encode(), (), (), Tolerance())) for info in infos]
    cache = PackCache(home)
    write_pack(draft := cache.folder / "draft", cases, {"seed": str(seed)})
    pack = cache.adopt(draft)
    shutil.rmtree(draft, ignore_errors=True)
    pointer = cache._pointer(graphs_recipe(seed))
    pointer.parent.mkdir(exist_ok=True)
    pointer.write_text(pack.digest)
    return pack


_OPERATORS = ("Neg", "Relu", "Sin")
