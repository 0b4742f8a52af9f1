"""What happens to items before any judge sees them: the prefilter's test, and the guard."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from judgelab.data.items import Item, ItemSet, canonical, digest
from judgelab.rubric import Rubric
from judgelab.scoring import guard


@dataclass(frozen=True)
class Intake:
    items: list[Item]  # with guarded text only
    unchanged: list[bool]
    blocked: dict[int, str]  # position -> why
    redactions: Mapping[str, int]
    injections: int


def is_unchanged(item: Item, rubric: Rubric) -> bool:
    texts = [item.fields[name] for name in rubric.fields[:2]]
    return len(texts) == 2 and not rubric.pairwise and canonical(texts[0]) == canonical(texts[1])


def masked(name: str) -> str:
    """An id or a group with its private parts replaced. A hash keeps different names different."""
    safe = guard.redact(name)
    return name if safe == name else f"{safe}~{digest([name])[:8]}"


def take_in(items: ItemSet, rubric: Rubric) -> Intake:
    safe, blocked, injections = [], {}, 0
    redactions = Counter(guard.protect({}).redactions)
    mask = cache(masked)
    for position, item in enumerate(items.items):
        guarded = guard.protect(item.fields)
        safe.append(Item(masked(item.id), guarded.fields, item.hash, mask(item.group), mask(item.slice), item.label))
        if guarded.blocked:
            blocked[position] = guarded.blocked
        elif guarded.fields != item.fields:
            redactions.update(guarded.redactions)
            injections += guarded.injections
    return Intake(safe, [is_unchanged(item, rubric) for item in items.items], blocked, dict(redactions), injections)
