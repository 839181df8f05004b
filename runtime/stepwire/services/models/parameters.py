"""Sampling parameters as one model takes them. What it refuses is left out or adjusted, and the step says so.

Known refusals are avoided beforehand. Others are learnt from the provider's complaint, which costs no tokens: a model
that is newer than the table, or an Azure deployment with a name of its own, cannot be known any other way.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from stepwire.services.models.endpoints import Endpoint
from stepwire.values import Json, as_text

_SAMPLING = ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs")
_DISPENSABLE = (*_SAMPLING, "stop", "seed", "reasoning_effort", "thinking", "parallel_tool_calls", "stream_options")
"""An answer is still good without these. A limit on tokens is never left out."""
_OTHER_NAMES = {"stop": "stop_sequences", "reasoning_effort": "reasoning.effort|effort|thinking", "seed": "random_seed"}
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_THINKING_BUDGETS = {"minimal": 1024, "low": 1024, "medium": 2048, "high": 4096, "xhigh": 8192, "max": 16384}
"""What LiteLLM gives a Claude that takes a budget."""
_SMALLEST_BUDGET = 1024
_OBJECTION = re.compile(
    r"support|not (be|permit|allow|accept|recogni|enabled|available)|unrecogni|unknown|unexpected|invalid|only|must"
    r"|deprecated|forbidden|cannot|extra|range|should be",
    re.IGNORECASE,
)
_WANTS_NEW_NAME = re.compile(r"\buse\W+max_completion_tokens|unsupported parameter\W+max_tokens", re.IGNORECASE)


class Parameters:
    def __init__(self, endpoint: Endpoint, asked: dict[str, Json]) -> None:
        self.values = dict(asked)
        self.notes: list[str] = []
        """A sentence for each change."""
        facts = endpoint.facts
        self._needs_own_thoughts = False
        if facts.get("supports_sampling_params") is False:
            self._leave_out(_SAMPLING, "this model does not take it")
        if endpoint.is_claude and not endpoint.speaks_chat:
            self._fit_claude(bool(facts.get("supports_adaptive_thinking")))
        elif endpoint.provider in ("openai", "azure") and facts.get("litellm_provider") in ("openai", "azure"):
            self._fit_openai(endpoint)

    def keep_only(self, taken: Collection[str]) -> None:
        self._leave_out([name for name in _DISPENSABLE if name not in taken], "the provider does not have it")

    def fit_messages(self, messages: list[dict[str, Json]]) -> None:
        """LiteLLM would turn Claude's thinking off here without a word."""
        calls = [one for one in messages if one.get("tool_calls")] if self._needs_own_thoughts else []
        if calls and not any(one.get("thinking_blocks") for one in calls):
            self._leave_out(["reasoning_effort", "thinking"], "Claude cannot think on from calls made without thinking")

    def give_way(self, complaint: str) -> bool:
        """Change what the provider complains of. False if that is none of these parameters."""
        if "budget_tokens" in complaint and self._fit_budget():
            return True
        if self._fit_token_limit(complaint):
            return True
        places = {
            name: found.start()
            for name in _DISPENSABLE
            if name in self.values and (found := re.search(_mention(name), complaint, re.IGNORECASE))
        }
        if not places or not _OBJECTION.search(complaint):
            return False
        # Where two clash, sampling gives way to thinking.
        name = min(places, key=lambda name: (name not in _SAMPLING, places[name]))
        if name == "stream_options":  # The user did not ask for it.
            del self.values[name]
        else:
            self._leave_out([name], f"the provider refused it ({complaint[:200].rstrip('.')})")
        return True

    def _fit_openai(self, endpoint: Endpoint) -> None:
        facts, effort = endpoint.facts, self.values.get("reasoning_effort")
        if not facts.get("supports_reasoning"):
            self._leave_out(["reasoning_effort"], "this model does not reason")
            return
        self._rename("max_tokens", "max_completion_tokens")
        if facts.get(f"supports_{effort}_reasoning_effort") is False and effort in ("none", "minimal"):
            lowest = "minimal" if facts.get("supports_minimal_reasoning_effort") else "low"
            self._change("reasoning_effort", effort := lowest, "the least that this model takes")
        self._leave_out(["stop"], "a reasoning model does not take it")
        if (effort or facts.get("default_reasoning_effort")) != "none":
            self._leave_out_sampling()

    def _fit_claude(self, adaptive: bool) -> None:
        if not adaptive:
            self._fit_budget()
        thinking = self.values.get("thinking") or {}
        if self.values.get("reasoning_effort") not in (None, "none") or thinking.get("type", "disabled") != "disabled":
            self._needs_own_thoughts = not adaptive
            self._leave_out_sampling()
        if self.values.get("temperature", 0) > 1:
            self._change("temperature", 1, "the most that Claude takes")
        if "temperature" in self.values:
            self._leave_out(["top_p"], "Claude does not take it together with temperature")

    def _fit_budget(self) -> bool:
        """Claude's thinking counts towards `max_tokens`, so half of that is kept for the answer."""
        limit = self.values.get("max_tokens") or self.values.get("max_completion_tokens")
        budget = (self.values.get("thinking") or {}).get("budget_tokens")
        budget = budget or _THINKING_BUDGETS.get(str(self.values.get("reasoning_effort")))
        if not (limit and budget and budget >= limit):
            return False
        if limit <= _SMALLEST_BUDGET:
            self._leave_out(["reasoning_effort", "thinking"], f"thinking needs max_tokens over {_SMALLEST_BUDGET:,}")
            return True
        budget = max(limit // 2, _SMALLEST_BUDGET)
        self.values.pop("reasoning_effort", None)
        self.values["thinking"] = {"type": "enabled", "budget_tokens": budget}
        self.notes.append(f"The thinking budget was lowered to {budget:,} tokens, to fit within max_tokens.")
        return True

    def _fit_token_limit(self, complaint: str) -> bool:
        if "max_tokens" in self.values and _WANTS_NEW_NAME.search(complaint):
            self._rename("max_tokens", "max_completion_tokens")
            self.notes.append("max_tokens was sent as max_completion_tokens, as this model asks.")
            return True
        most = re.search(r"max_(?:completion_)?tokens.*?(?:at most|or equal to|\d >|\[1,) `?(\d+)", complaint)
        for name in _TOKEN_LIMITS:
            if most and 0 < int(most[1]) < self.values.get(name, 0):
                self._change(name, int(most[1]), "the most that this model takes")
                return True
        return False

    def _leave_out_sampling(self) -> None:
        if self.values.get("temperature") == 1:  # It is what the model uses.
            del self.values["temperature"]
        self._leave_out(_SAMPLING, "the model does not take it while it reasons")

    def _leave_out(self, names: Collection[str], reason: str) -> None:
        for name in names:
            if self.values.pop(name, None) is not None:
                self.notes.append(f"{name} was left out: {reason}.")

    def _change(self, name: str, value: Json, reason: str) -> None:
        self.notes.append(f"{name} was changed from {as_text(self.values[name])} to {as_text(value)}, {reason}.")
        self.values[name] = value

    def _rename(self, old: str, new: str) -> None:
        if old in self.values:
            self.values[new] = self.values.pop(old)


def _mention(name: str) -> str:
    """Providers write `top_p`, `topP` or `top-p`."""
    spellings = "|".join(filter(None, [name.replace("_", "[_ -]?"), _OTHER_NAMES.get(name)]))
    return rf"(?<![a-z_])({spellings})(?![a-z_])(?!\W* (block|mode))"
