"""The config's section `task_and_talk`. Imports no JAX."""

from ctd_jax.settings import Settings
from ctd_jax.settings.options import Options, within

WORLD = "task_and_talk"


class DialogueSettings(Options):
    question_words: int = within(3, 1, 1024)
    """The questioner's vocabulary."""
    answer_words: int = within(4, 1, 1024)
    """The answerer's vocabulary."""
    memory: bool = False
    """The answerer remembers the first question and its answer when it hears the second."""


def dialogue_of(settings: Settings) -> DialogueSettings:
    """Returns `settings.task_and_talk`, with its type."""
    section = settings.options_of(WORLD)
    return section if isinstance(section, DialogueSettings) else DialogueSettings()
