"""The limits on a run: steps, running time, tokens and cost.

A graph's limits count everything inside it, so a step in a subgraph is held to that graph's and to those around it.

Where the outermost graph sets no `limits.steps`, a guard stops loops that run away. It must not cut off work that is
plainly finite, so each item of a `for_each` has a guard of its own, and the guard grows with the steps that can be
counted from the drawing.
"""

from __future__ import annotations

from dataclasses import dataclass

from stepwire.engine.calls import Usage
from stepwire.errors import Abort
from stepwire.graph.model import Limits
from stepwire.graph.program import Program
from stepwire.graph.step_counts import default_step_limit


@dataclass(slots=True)
class Meter:
    """What one graph has used of its limits."""

    limits: Limits
    most_steps: int | None
    subgraph: str = ""
    """The path of the node that includes the graph; empty for the outermost."""
    usage: Usage = Usage()  # noqa: RUF009
    steps: int = 0

    def exceeded(self, name: str, limit: float) -> Abort:
        amount = f"${limit:g}" if name == "cost" else f"{limit:,g} {name}" if name == "seconds" else f"{limit:,} {name}"
        return Abort("budget", f"{self.subject} reached its limit of {amount}. {self.remedy(name)}")

    @property
    def subject(self) -> str:
        return f"The subgraph '{self.subgraph}'" if self.subgraph else "The run"

    def remedy(self, name: str) -> str:
        return f"Raise limits.{name} in {'that' if self.subgraph else 'the'} graph to allow more."


class Budget:
    """All the meters that a step counts towards."""

    def __init__(self, meters: tuple[Meter, ...], guard: Meter | None) -> None:
        self.meters = meters
        """The run's, then those of the subgraphs around the step."""
        self._guard = guard
        self._step_limits = [(meter, meter.most_steps) for meter in (guard, *meters) if meter and meter.most_steps]

    @classmethod
    def of_run(cls, program: Program, used: Usage) -> Budget:
        limits = program.limits
        meter = Meter(limits, _own_step_limit(limits), usage=used)
        return cls((meter,), None if meter.most_steps else Meter(limits, default_step_limit(program)))

    def inside(self, limits: Limits, subgraph: str, used: Usage) -> Budget:
        return Budget((*self.meters, Meter(limits, _own_step_limit(limits), subgraph, used)), self._guard)

    def for_item(self) -> Budget:
        return Budget(self.meters, Meter(self._guard.limits, self._guard.most_steps)) if self._guard else self

    def count_step(self) -> None:
        for meter, most in self._step_limits:
            meter.steps += 1
            if meter.steps > most:
                raise meter.exceeded("steps", most)

    def require_steps(self, count: int, *, as_items: bool) -> None:
        """Refuse work before any of it is done, if it cannot fit."""
        for meter, most in self._step_limits:
            if meter.steps + count > most and not (as_items and meter is self._guard):
                need = f"This step needs at least {count:,} more steps, so none of them was begun."
                left = f"{meter.subject} has {most - meter.steps:,} left of its {most:,}."
                raise Abort("budget", f"{need} {left} {meter.remedy('steps')}")

    def spend(self, usage: Usage) -> None:
        for meter in self.meters:
            meter.usage = meter.usage.plus(usage)

    def check_spending(self, *, about_to_spend: bool) -> None:
        for meter in self.meters:
            limits, usage = meter.limits, meter.usage
            for name, limit, used in (("tokens", limits.tokens, usage.tokens), ("cost", limits.cost, usage.cost)):
                if limit is None:
                    continue
                if used is None:
                    raise Abort("budget", "A model's price is unknown, so limits.cost cannot be enforced.")
                # A cost limit of zero still allows models that are free.
                if used > limit or (about_to_spend and used == limit and (used or name == "tokens")):
                    raise meter.exceeded(name, limit)


def _own_step_limit(limits: Limits) -> int | None:
    return limits.steps if "steps" in limits.model_fields_set else None
