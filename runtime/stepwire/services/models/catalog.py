"""The providers, local servers and embedded models that Stepwire knows by name."""

from __future__ import annotations

from typing import NamedTuple

from stepwire.services.models.fetch import cache_folder
from stepwire.settings import EMBEDDED_MODEL, LARGER_MODEL, LOCAL, VISION_MODEL


class Provider(NamedTuple):
    id: str
    """The prefix of its models' names, as in LiteLLM, and the owner of its key."""
    title: str
    api_base: str = ""
    """Empty where each user has an endpoint of their own."""
    key_page: str = ""
    local: bool = False
    """A server that the user runs, which needs no key."""
    speaks_chat: bool = True
    """Whether its protocol is chat completions. LiteLLM translates for any other."""
    offered: bool = True
    """Whether to show it to someone who is choosing a model."""
    other_key_variables: tuple[str, ...] = ()

    @property
    def key_variable(self) -> str:
        return f"{self.id.upper()}_API_KEY"


_PROVIDERS = (
    Provider("openai", "OpenAI", "https://api.openai.com/v1", "https://platform.openai.com/api-keys"),
    Provider(
        "anthropic",
        "Anthropic",
        "https://api.anthropic.com",
        "https://platform.claude.com/settings/keys",
        speaks_chat=False,
    ),
    Provider(
        "gemini",
        "Google Gemini",
        "https://generativelanguage.googleapis.com/v1beta",
        "https://aistudio.google.com/apikey",
        speaks_chat=False,
        other_key_variables=("GOOGLE_API_KEY",),
    ),
    Provider(
        "openrouter",
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        "https://openrouter.ai/settings/keys",
        other_key_variables=("OR_API_KEY",),
    ),
    Provider("deepseek", "DeepSeek", "https://api.deepseek.com", "https://platform.deepseek.com/api_keys"),
    Provider("mistral", "Mistral", "https://api.mistral.ai/v1", "https://console.mistral.ai/api-keys"),
    Provider("groq", "Groq", "https://api.groq.com/openai/v1", "https://console.groq.com/keys"),
    Provider("xai", "xAI", "https://api.x.ai/v1", "https://console.x.ai"),
    Provider("azure", "Azure OpenAI", "", "https://ai.azure.com", other_key_variables=("AZURE_OPENAI_API_KEY",)),
    Provider("ollama", "Ollama", "http://localhost:11434", local=True, speaks_chat=False),
    Provider("lm_studio", "LM Studio", "http://localhost:1234/v1", local=True),
    Provider("llamafile", "llama.cpp", "http://127.0.0.1:8080/v1", local=True),
    Provider("hosted_vllm", "vLLM or another server", local=True),
    Provider(
        "together_ai",
        "Together AI",
        "https://api.together.xyz/v1",
        offered=False,
        other_key_variables=("TOGETHER_API_KEY", "TOGETHERAI_API_KEY", "TOGETHER_AI_TOKEN"),
    ),
    Provider("cerebras", "Cerebras", "https://api.cerebras.ai/v1", offered=False),
    Provider("deepinfra", "DeepInfra", "https://api.deepinfra.com/v1/openai", offered=False),
    Provider("sambanova", "SambaNova", "https://api.sambanova.ai/v1", offered=False),
    Provider("nvidia_nim", "NVIDIA NIM", "https://integrate.api.nvidia.com/v1", offered=False),
    Provider("moonshot", "Moonshot", "https://api.moonshot.ai/v1", offered=False),
    Provider("zai", "Z.ai", "https://api.z.ai/api/paas/v4", offered=False),
    Provider("litellm_proxy", "LiteLLM proxy", offered=False),
)
PROVIDERS = {provider.id: provider for provider in _PROVIDERS}
OWN_MACHINE = ("local", "ollama", "ollama_chat", "lm_studio", "llamafile")
"""The providers whose calls cost nothing."""


class EmbeddedModel(NamedTuple):
    name: str
    title: str
    download_mb: int
    note: str
    sees: bool = False

    def downloaded(self) -> bool:
        return cache_folder(self.name.removeprefix(LOCAL)).is_dir()


EMBEDDED_MODELS = (
    EmbeddedModel(EMBEDDED_MODEL, "SmolLM2 360M", 720, "Quick, and often wrong."),
    EmbeddedModel(LARGER_MODEL, "SmolLM2 1.7B", 3400, "Slower, and right more often."),
    EmbeddedModel(VISION_MODEL, "SmolVLM 256M", 510, "Reads pictures and pages. Weak at anything else.", sees=True),
)
